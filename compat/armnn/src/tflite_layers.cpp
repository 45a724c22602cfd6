// TFLite's operators as Arm NN's layers. Only a strategy, the serializer or a hosted backend needs
// these: otherwise Ulna runs the model as its own reader has read it.

#include "tflite_layers.hpp"

#include <flatbuffers/flexbuffers.h>

#include "tflite_site.hpp"

namespace ulna::compat {
namespace {

namespace schema = tflite::schema;

class TfliteOperator : TfliteSite {
 public:
  using TfliteSite::TfliteSite;

  void add(schema::BuiltinOperator code, std::string_view custom_code);

 private:
  void activate(const armnn::ActivationDescriptor& descriptor) {
    wire(network_.AddActivationLayer(descriptor, name()));
  }
  void unary(armnn::UnaryOperation operation) {
    wire(network_.AddElementwiseUnaryLayer(operation, name()));
  }

  /// Arm NN broadcasts only between tensors of one rank.
  void broadcast(IConnectableLayer* layer, Fused activation = Fused::NONE) {
    wire(layer, activation);
    const unsigned int rank = result_shape().GetNumDimensions();
    for (const unsigned int i : {0, 1}) {
      if (armnn::TensorInfo info = tensors_.info(input(i)); info.GetNumDimensions() < rank) {
        info.SetShape(armnnUtils::ExpandDimsToRank(info.GetShape(), rank));
        layer->GetInputSlot(i).SetTensorInfo(info);
      }
    }
  }
  void binary(armnn::BinaryOperation operation, Fused activation = Fused::NONE) {
    broadcast(network_.AddElementwiseBinaryLayer(operation, name()), activation);
  }

  void compare(armnn::ComparisonOperation operation) {
    broadcast(network_.AddComparisonLayer(operation, name()));
  }

  /// The padding is what the result's shape needs, with the odd one at the end.
  template <class Descriptor, class Options>
  Descriptor window(const Options& given, int64_t height, int64_t width) const {
    Descriptor d;
    d.m_DataLayout = armnn::DataLayout::NHWC;
    d.m_StrideY = given.stride_h();
    d.m_StrideX = given.stride_w();
    const auto pad = [&](int axis, int64_t stride, int64_t size, uint32_t& before,
                         uint32_t& after) {
      const int64_t total =
          std::max<int64_t>((result_shape()[axis] - 1) * stride + size - shape(0)[axis], 0);
      before = total / 2;
      after = total - before;
    };
    if (given.padding() == schema::Padding::SAME) {
      pad(1, given.stride_h(), height, d.m_PadTop, d.m_PadBottom);
      pad(2, given.stride_w(), width, d.m_PadLeft, d.m_PadRight);
    }
    return d;
  }

  template <class Descriptor, class Options>
  Descriptor convolution() const {
    const auto& given = options<Options>();
    auto d = window<Descriptor>(given, (shape(1)[1] - int64_t{1}) * given.dilation_h_factor() + 1,
                                (shape(1)[2] - int64_t{1}) * given.dilation_w_factor() + 1);
    d.m_DilationY = given.dilation_h_factor();
    d.m_DilationX = given.dilation_w_factor();
    d.m_BiasEnabled = has_input(2);
    return d;
  }

  void convolve() {
    using Options = schema::Conv2DOptions;
    const auto d = convolution<armnn::Convolution2dDescriptor, Options>();
    wire(network_.AddConvolution2dLayer(d, name()), fused<Options>());
  }

  void convolve_by_channel() {
    using Options = schema::DepthwiseConv2DOptions;
    const auto d = convolution<armnn::DepthwiseConvolution2dDescriptor, Options>();
    wire(network_.AddDepthwiseConvolution2dLayer(d, name()), fused<Options>());
  }

  void pool(armnn::PoolingAlgorithm kind) {
    const auto& given = options<schema::Pool2DOptions>();
    auto d = window<armnn::Pooling2dDescriptor>(given, given.filter_height(), given.filter_width());
    d.m_PoolType = kind;
    d.m_PoolHeight = given.filter_height();
    d.m_PoolWidth = given.filter_width();
    wire(network_.AddPooling2dLayer(d, name()), given.fused_activation_function());
  }

  void connect_fully() {
    const auto* given = table_.builtin_options_as_FullyConnectedOptions();
    if (given != nullptr &&
        given->weights_format() != schema::FullyConnectedOptionsWeightsFormat::DEFAULT) {
      throw armnn::ParseException("its weights are shuffled");
    }
    armnn::FullyConnectedDescriptor d;
    d.m_BiasEnabled = has_input(2);
    d.m_TransposeWeightMatrix = true;
    d.m_ConstantWeights = tensors_.info(input(1)).IsConstant();
    IConnectableLayer* layer = network_.AddFullyConnectedLayer(d, name());
    wire(layer);
    if (armnn::TensorInfo rows = tensors_.info(output()); rows.GetNumDimensions() != 2) {
      rows.SetShape({rows.GetNumElements() / shape(1)[0], shape(1)[0]});
      layer->GetOutputSlot(0).SetTensorInfo(rows);
      append(network_.AddReshapeLayer(result_shape(), format("{}:reshape", name()).c_str()));
    }
    activate_result(fused<schema::FullyConnectedOptions>());
  }

  void concatenate() {
    std::vector<armnn::TensorShape> shapes;
    for (size_t i = 0; has_input(i); ++i) {
      shapes.push_back(shape(i));
    }
    const auto& given = options<schema::ConcatenationOptions>();
    const auto origins =
        armnn::CreateDescriptorForConcatenation(shapes.begin(), shapes.end(), axis(given.axis()));
    wire(network_.AddConcatLayer(origins, name()), given.fused_activation_function());
  }

  void pad() {
    const std::vector<int> amounts = tensors_.integers(input(1));
    armnn::PadDescriptor d({}, static_cast<float>(tensors_.info(input(0)).GetQuantizationOffset()));
    for (size_t i = 0; i + 1 < amounts.size(); i += 2) {
      d.m_PadList.emplace_back(amounts[i], amounts[i + 1]);
    }
    wire(network_.AddPadLayer(d, name()));
  }

  void reduce(armnn::ReduceOperation operation) {
    armnn::ReduceDescriptor d;
    d.m_ReduceOperation = operation;
    d.m_KeepDims = options<schema::ReducerOptions>().keep_dims();
    for (const int given : tensors_.integers(input(1))) {
      d.m_vAxis.push_back(axis(given));
    }
    wire(operation == armnn::ReduceOperation::Mean
             ? network_.AddMeanLayer({d.m_vAxis, d.m_KeepDims}, name())
             : network_.AddReduceLayer(d, name()));
  }

  template <class Options>
  void resize(armnn::ResizeMethod method) {
    armnn::ResizeDescriptor d;
    d.m_Method = method;
    d.m_DataLayout = armnn::DataLayout::NHWC;
    d.m_TargetHeight = tensors_.integers(input(1)).at(0);
    d.m_TargetWidth = tensors_.integers(input(1)).at(1);
    d.m_AlignCorners = options<Options>().align_corners();
    d.m_HalfPixelCenters = options<Options>().half_pixel_centers();
    wire(network_.AddResizeLayer(d, name()));
  }

  void transpose() {
    Sizes axes;
    for (const int given : tensors_.integers(input(1))) {
      axes.push_back(axis(given));
    }
    wire(network_.AddTransposeLayer(armnn::PermutationVector(axes.data(), axes.size()), name()));
  }

  void find_extreme(armnn::ArgMinMaxFunction function) {
    armnn::ArgMinMaxDescriptor d;
    d.m_Function = function;
    d.m_Axis = tensors_.integers(input(1)).at(0);
    wire(network_.AddArgMinMaxLayer(d, name()));
  }

  Sizes sizes(size_t index) const {
    const std::vector<int> values = tensors_.integers(input(index));
    return {values.begin(), values.end()};
  }

  void slice_with_strides() {
    const auto& given = options<schema::StridedSliceOptions>();
    if (given.offset()) {
      throw armnn::ParseException("its ends are offsets");
    }
    armnn::StridedSliceDescriptor d(tensors_.integers(input(1)), tensors_.integers(input(2)),
                                    tensors_.integers(input(3)));
    d.m_BeginMask = given.begin_mask();
    d.m_EndMask = given.end_mask();
    d.m_EllipsisMask = given.ellipsis_mask();
    d.m_NewAxisMask = given.new_axis_mask();
    d.m_ShrinkAxisMask = given.shrink_axis_mask();
    wire(network_.AddStridedSliceLayer(d, name()));
  }

  void stack() {
    const unsigned int along = armnnUtils::GetUnsignedAxis(result_shape().GetNumDimensions(),
                                                           options<schema::PackOptions>().axis());
    const auto count = static_cast<uint32_t>(items_of(table_.inputs()).size());
    wire(network_.AddStackLayer({along, count, shape(0)}, name()));
  }

  void gather() {
    const auto& given = options<schema::GatherOptions>();
    if (given.batch_dims() != 0) {
      throw armnn::ParseException("it gathers in batches");
    }
    wire(network_.AddGatherLayer(given.axis(), name()));
  }

  template <class Options>
  armnn::SpaceToDepthDescriptor blocks() const {
    return {static_cast<unsigned int>(options<Options>().block_size()), armnn::DataLayout::NHWC};
  }

  void softmax() {
    armnn::SoftmaxDescriptor d;
    d.m_Beta = options<schema::SoftmaxOptions>().beta();
    wire(network_.AddSoftmaxLayer(d, name()));
  }

  void detect() {
    const std::vector<uint8_t> bytes = items_of(table_.custom_options());
    std::vector<uint8_t> visited;
    if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited)) {
      throw armnn::ParseException("its options are damaged");
    }
    const flexbuffers::Map given = flexbuffers::GetRoot(bytes).AsMap();
    armnn::DetectionPostProcessDescriptor d;
    d.m_MaxDetections = given["max_detections"].AsUInt32();
    d.m_MaxClassesPerDetection = given["max_classes_per_detection"].AsUInt32();
    d.m_NumClasses = given["num_classes"].AsUInt32();
    d.m_UseRegularNms = given["use_regular_nms"].AsBool();
    constexpr uint32_t usual_per_class = 100;
    const flexbuffers::Reference per_class = given["detections_per_class"];
    d.m_DetectionsPerClass = per_class.IsNull() ? usual_per_class : per_class.AsUInt32();
    d.m_NmsScoreThreshold = given["nms_score_threshold"].AsFloat();
    d.m_NmsIouThreshold = given["nms_iou_threshold"].AsFloat();
    d.m_ScaleX = given["x_scale"].AsFloat();
    d.m_ScaleY = given["y_scale"].AsFloat();
    d.m_ScaleW = given["w_scale"].AsFloat();
    d.m_ScaleH = given["h_scale"].AsFloat();
    wire(network_.AddDetectionPostProcessLayer(d, tensors_.constant(input(2)), name()));
  }
};

void TfliteOperator::add(schema::BuiltinOperator code, std::string_view custom_code) {
  using enum schema::BuiltinOperator;
  using enum armnn::ComparisonOperation;
  using armnn::BinaryOperation, armnn::ReduceOperation, armnn::UnaryOperation;
  // clang-format off
  switch (code) {
    case ADD: return binary(BinaryOperation::Add, fused<schema::AddOptions>());
    case DIV: return binary(BinaryOperation::Div, fused<schema::DivOptions>());
    case MUL: return binary(BinaryOperation::Mul, fused<schema::MulOptions>());
    case SUB: return binary(BinaryOperation::Sub, fused<schema::SubOptions>());
    case MAXIMUM: return binary(BinaryOperation::Maximum);
    case MINIMUM: return binary(BinaryOperation::Minimum);
    case POW: return binary(BinaryOperation::Power);
    case SQUARED_DIFFERENCE: return binary(BinaryOperation::SqDiff);
    case PRELU: return broadcast(network_.AddPreluLayer(name()));
    case EQUAL: return compare(Equal);
    case GREATER: return compare(Greater);
    case GREATER_EQUAL: return compare(GreaterOrEqual);
    case LESS: return compare(Less);
    case LESS_EQUAL: return compare(LessOrEqual);
    case NOT_EQUAL: return compare(NotEqual);
    case FLOOR: return wire(network_.AddFloorLayer(name()));
    case ABS: return unary(UnaryOperation::Abs);
    case EXP: return unary(UnaryOperation::Exp);
    case LOG: return unary(UnaryOperation::Log);
    case NEG: return unary(UnaryOperation::Neg);
    case RSQRT: return unary(UnaryOperation::Rsqrt);
    case SQRT: return unary(UnaryOperation::Sqrt);
    case ELU: return activate({ActivationFunction::Elu, 1});
    case HARD_SWISH: return activate(ActivationFunction::HardSwish);
    case LEAKY_RELU:
      return activate({ActivationFunction::LeakyReLu, options<schema::LeakyReluOptions>().alpha()});
    case LOGISTIC: return activate(ActivationFunction::Sigmoid);
    case RELU: return activate(descriptor_of(Fused::RELU));
    case RELU6: return activate(descriptor_of(Fused::RELU6));
    case TANH: return activate(descriptor_of(Fused::TANH));
    case SOFTMAX: return softmax();
    case QUANTIZE: return wire(network_.AddQuantizeLayer(name()));
    case DEQUANTIZE: return wire(network_.AddDequantizeLayer(name()));
    case CONV_2D: return convolve();
    case DEPTHWISE_CONV_2D: return convolve_by_channel();
    case FULLY_CONNECTED: return connect_fully();
    case AVERAGE_POOL_2D: return pool(armnn::PoolingAlgorithm::Average);
    case MAX_POOL_2D: return pool(armnn::PoolingAlgorithm::Max);
    case MEAN: return reduce(ReduceOperation::Mean);
    case REDUCE_MAX: return reduce(ReduceOperation::Max);
    case REDUCE_MIN: return reduce(ReduceOperation::Min);
    case SUM: return reduce(ReduceOperation::Sum);
    case ARG_MAX: return find_extreme(armnn::ArgMinMaxFunction::Max);
    case ARG_MIN: return find_extreme(armnn::ArgMinMaxFunction::Min);
    case RESIZE_BILINEAR:
      return resize<schema::ResizeBilinearOptions>(armnn::ResizeMethod::Bilinear);
    case RESIZE_NEAREST_NEIGHBOR:
      return resize<schema::ResizeNearestNeighborOptions>(armnn::ResizeMethod::NearestNeighbor);
    case EXPAND_DIMS: case RESHAPE: case SQUEEZE:
      return wire(network_.AddReshapeLayer(result_shape(), name()));
    case CONCATENATION: return concatenate();
    case CAST: return wire(network_.AddCastLayer(name()));
    case DEPTH_TO_SPACE:
      return wire(network_.AddDepthToSpaceLayer(blocks<schema::DepthToSpaceOptions>(), name()));
    case SPACE_TO_DEPTH:
      return wire(network_.AddSpaceToDepthLayer(blocks<schema::SpaceToDepthOptions>(), name()));
    case GATHER: return gather();
    case PACK: return stack();
    case SLICE: return wire(network_.AddSliceLayer({sizes(1), sizes_of(result_shape())}, name()));
    case STRIDED_SLICE: return slice_with_strides();
    case TILE: return wire(network_.AddTileLayer(sizes(1), name()));
    case PAD: return pad();
    case TRANSPOSE: return transpose();
    default: break;
  }
  // clang-format on
  if (code == CUSTOM && custom_code == "TFLite_Detection_PostProcess") {
    return detect();
  }
  raise<armnn::ParseException>("its operator {} is not turned into a layer",
                               code == CUSTOM ? custom_code : EnumNameBuiltinOperator(code));
}

}  // namespace

void add_tflite_layers(std::string_view file, const BoundModel& model, Network& network) {
  TfliteTensors tensors(file, network);
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const Port& port = model.inputs[i];
    armnn::IOutputSlot& slot = network.AddInputLayer(port.id, port.name.c_str())->GetOutputSlot(0);
    slot.SetTensorInfo(port.info);
    tensors.define(item_of(tensors.graph().inputs(), i), slot);
    tensors.set_shape(item_of(tensors.graph().inputs(), i), port.type.shape);
  }
  const auto* operators = tensors.graph().operators();
  // It has a node for each operator, with the shapes that a file need not declare.
  const Outline outline = model.model.outline();
  for (size_t i = 0; i < outline.nodes.size(); ++i) {
    const schema::Operator& table = *item_of(operators, i);
    for (size_t result = 0; result < outline.nodes[i].outputs.size(); ++result) {
      const std::optional<TensorType>& type =
          outline.tensors[outline.nodes[i].outputs[result]].type;
      if (!type) {
        throw armnn::ParseException("it has a shape that only a run can tell");
      }
      tensors.set_shape(item_of(table.outputs(), result), type->shape);
    }
    const schema::OperatorCode& code =
        *item_of(tensors.model().operator_codes(), table.opcode_index());
    const int number = std::max<int>(code.deprecated_builtin_code(), code.builtin_code());
    TfliteOperator(tensors, table, network)
        .add(static_cast<schema::BuiltinOperator>(number),
             flatbuffers::GetCstring(code.custom_code()));
  }
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const Port& port = model.outputs[i];
    armnn::IOutputSlot& slot = tensors.source(item_of(tensors.graph().outputs(), i));
    slot.SetTensorInfo(port.info);
    slot.Connect(network.AddOutputLayer(port.id, port.name.c_str())->GetInputSlot(0));
  }
}

}  // namespace ulna::compat

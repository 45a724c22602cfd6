// TFLite's operators as Arm NN's layers.

#include <flatbuffers/flexbuffers.h>

#include <limits>

#include "parsed_layers.hpp"
#include "tflite_site.hpp"

namespace ulna::compat {
namespace {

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

  void square() {
    IConnectableLayer* layer =
        network_.AddElementwiseBinaryLayer(armnn::BinaryOperation::Mul, name());
    wire_from(layer, {0, 0});
  }

  void divide_and_floor() {
    if (tensors_.info(output()).GetDataType() != armnn::DataType::Float32) {
      throw armnn::ParseException("it has a FLOOR_DIV of integers");
    }
    binary(armnn::BinaryOperation::Div);
    append(network_.AddFloorLayer(format("{}:floor", name()).c_str()));
  }

  void gelu() {
    if (table_.builtin_options() != nullptr && options<schema::GeluOptions>().approximate()) {
      throw armnn::ParseException("its GELU is approximate");
    }
    activate(ActivationFunction::Gelu);
  }

  void normalize() {
    armnn::L2NormalizationDescriptor d;
    d.m_DataLayout = armnn::DataLayout::NHWC;
    wire(network_.AddL2NormalizationLayer(d, name()), fused<schema::L2NormOptions>());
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

  void find_extreme(armnn::ArgMinMaxFunction function) {
    armnn::ArgMinMaxDescriptor d;
    d.m_Function = function;
    d.m_Axis = tensors_.integers(input(1)).at(0);
    wire(network_.AddArgMinMaxLayer(d, name()));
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
    // FlexBuffers would cast a float of any size to an integer.
    const auto count = [&](const char* key, uint32_t absent = 0) {
      const double value = given[key].IsNull() ? absent : given[key].AsDouble();
      if (!(value >= 0 && value <= std::numeric_limits<int32_t>::max())) {
        raise<armnn::ParseException>("its option {} is {}", key, value);
      }
      return static_cast<uint32_t>(value);
    };
    armnn::DetectionPostProcessDescriptor d;
    d.m_MaxDetections = count("max_detections");
    d.m_MaxClassesPerDetection = count("max_classes_per_detection");
    d.m_NumClasses = count("num_classes");
    d.m_UseRegularNms = count("use_regular_nms") != 0;
    constexpr uint32_t usual_per_class = 100;
    d.m_DetectionsPerClass = count("detections_per_class", usual_per_class);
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
    case CEIL: return unary(UnaryOperation::Ceil);
    case SIN: return unary(UnaryOperation::Sin);
    case LOGICAL_NOT: return unary(UnaryOperation::LogicalNot);
    case SQUARE: return square();
    case FLOOR_DIV: return divide_and_floor();
    case GELU: return gelu();
    case LOG_SOFTMAX: return wire(network_.AddLogSoftmaxLayer({}, name()));
    case L2_NORMALIZATION: return normalize();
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
    case MEAN: return reduce(ReduceOperation::Mean);
    case REDUCE_MAX: return reduce(ReduceOperation::Max);
    case REDUCE_MIN: return reduce(ReduceOperation::Min);
    case REDUCE_PROD: return reduce(ReduceOperation::Prod);
    case SUM: return reduce(ReduceOperation::Sum);
    case ARG_MAX: return find_extreme(armnn::ArgMinMaxFunction::Max);
    case ARG_MIN: return find_extreme(armnn::ArgMinMaxFunction::Min);
    case CAST: return wire(network_.AddCastLayer(name()));
    default: break;
  }
  // clang-format on
  if (add_tflite_window(*this, code) || add_tflite_movement(*this, code)) {
    return;
  }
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
    tensors.define(item_of(tensors.graph().inputs(), i), add_input(network, port));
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
    add_output(network, port, slot);
  }
}

}  // namespace ulna::compat

// Builds against Arm NN 20.08, 23.08 and Ulna, and prints a line for each result.
//
//   portable BACKEND                  networks of one layer, of each type
//   portable BACKEND --write FOLDER   the same, and writes each to a .armnn file
//   portable BACKEND --read FOLDER    the same, from those of the files that are there
//   portable BACKEND MODEL            a .tflite model
//   portable BACKEND --convert MODEL  the same, by way of the .armnn format

#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <armnnUtils/Permute.hpp>
#include <deque>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

#include "one_layer.hpp"

// 23.08 has dropped some forms of 20.08, and Ulna has those of both.
#define HAS_23_08 (ARMNN_MAJOR_VERSION >= 33)
#if !HAS_23_08 || !defined(ON_ARMNN)
#define HAS_20_08
#endif

namespace {

using namespace one_layer;

BackendId backend;
std::string mode;
std::string folder;
std::mt19937 generator;

Array noise(const TensorInfo& info, float low = -1) {
  const DataType type = info.GetDataType();
  const float high = type == DataType::Float32 ? 1 : (type == DataType::QAsymmU8 ? 255 : 127);
  low = type == DataType::QAsymmU8 ? 0 : low * high;
  Numbers numbers(info.GetNumElements());
  for (float& number : numbers) {
    number = low + (high - low) * static_cast<float>(generator() % 10000) / 10000;
  }
  return {info, numbers};
}

void print(const std::string& name, const Array& result) {
  std::cout << name << '\t' << GetDataTypeSize(result.info.GetDataType()) << '\t'
            << result.info.GetShape() << '\t';
  for (const float number : result.numbers()) {
    std::cout << number << ' ';
  }
  std::cout << '\n';
}

void show(const std::string& name, const AddLayer& add, const std::vector<Array>& inputs,
          const std::vector<TensorInfo>& outputs, size_t first_shown = 0) {
  try {
    INetworkPtr network = build(add, inputs, outputs);
    const std::string path = folder + "/" + name + ".armnn";
    // 20.08 crashes on writing an LSTM that has an input gate but no peepholes.
    if (mode == "--write" && (HAS_23_08 || name != "Lstm 0")) {
      const auto serializer = armnnSerializer::ISerializer::Create();
      serializer->Serialize(*network);
      std::ofstream file(path, std::ios::binary);
      serializer->SaveSerializedToStream(file);
    } else if (mode == "--read") {
      std::ifstream file(path, std::ios::binary);
      if (!file) {
        return;
      }
      network = armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(file);
    }
    const std::vector<Array> results = run(backend, *network, inputs, outputs);
    for (size_t i = first_shown; i < results.size(); ++i) {
      print(name + " " + std::to_string(i), results[i]);
    }
  } catch (const Exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
  }
}

/// The cases of one element type and one layout.
class Cases {
 public:
  Cases(DataType type, DataLayout layout) : type_(type), layout_(layout) {}

  void show_all() {
    show_products();
    show_windows();
    show_normalizations();
    show_blocks();
    if (layout_ == DataLayout::NHWC) {
      show_elementwise();
      show_rearranging();
      show_cutting();
      show_axes();
    }
  }

 private:
  bool is_real() const { return type_ == DataType::Float32; }

  TensorInfo info(const TensorShape& shape, float scale = 1.0F / 128) const {
    return {shape, type_, is_real() ? 0 : scale, type_ == DataType::QAsymmU8 ? 120 : 0};
  }

  TensorShape image(unsigned int n, unsigned int h, unsigned int w, unsigned int c) const {
    return layout_ == DataLayout::NHWC ? TensorShape{n, h, w, c} : TensorShape{n, c, h, w};
  }

  Array bias(unsigned int count) const {
    return noise(is_real() ? floats({count})
                           : TensorInfo({count}, DataType::Signed32, 1.0F / 16384));
  }

  std::string label(const std::string& name) const {
    return name + (layout_ == DataLayout::NHWC ? " NHWC " : " NCHW ") + GetDataTypeName(type_);
  }

  void one(const std::string& name, const AddLayer& add, const std::vector<TensorShape>& shapes,
           const TensorShape& result, float scale = 1.0F / 128) const {
    std::vector<Array> inputs;
    inputs.reserve(shapes.size());
    for (const TensorShape& shape : shapes) {
      inputs.push_back(noise(info(shape)));
    }
    show(label(name), add, inputs, {info(result, scale)});
  }

  template <class Descriptor>
  Descriptor laid_out() const {
    Descriptor descriptor;
    descriptor.m_DataLayout = layout_;
    return descriptor;
  }

  template <class Descriptor>
  Descriptor window() const {
    auto descriptor = laid_out<Descriptor>();
    descriptor.m_StrideX = 2;
    descriptor.m_StrideY = descriptor.m_PadTop = descriptor.m_PadRight = 1;
    return descriptor;
  }

  void show_products() const;
  void show_windows() const;
  void show_normalizations() const;
  void show_blocks() const;
  void show_elementwise() const;
  void show_rearranging() const;
  void show_cutting() const;
  void show_axes() const;

  DataType type_;
  DataLayout layout_;
};

#ifdef HAS_20_08
#define PRODUCT(method, ...) LAYER(method(__VA_ARGS__))
#else
#define PRODUCT(method, descriptor, ...) \
  [&](INetwork& network) { return with_weights(network, network.method(descriptor), __VA_ARGS__); }
#endif

void Cases::show_products() const {
  const TensorShape x = image(2, 5, 6, 3);
  const Array filter = noise(info(image(4, 2, 3, 3)));
  const Array offsets = bias(4);
  const Optional<ConstTensor> four(offsets.tensor());

  auto conv = window<Convolution2dDescriptor>();
  conv.m_BiasEnabled = true;
  conv.m_DilationY = 2;
  one("Convolution2d", PRODUCT(AddConvolution2dLayer, conv, filter.tensor(), four), {x},
      image(2, 4, 3, 4), 0.05F);

  Array by_channel = noise(info({2, 3, 2, 3}));
#ifndef HAS_20_08
  const Array old = by_channel;
  armnnUtils::Permute({2, 3, 3, 2}, {3, 2, 0, 1}, old.bytes.data(), by_channel.bytes.data(),
                      GetDataTypeSize(type_));
  by_channel.info.SetShape({1, 2, 3, 6});
#endif
  one("DepthwiseConvolution2d",
      PRODUCT(AddDepthwiseConvolution2dLayer, window<DepthwiseConvolution2dDescriptor>(),
              by_channel.tensor(), EmptyOptional()),
      {x}, image(2, 5, 3, 6), 0.05F);

  auto transposed = window<TransposeConvolution2dDescriptor>();
  transposed.m_BiasEnabled = true;
  if (is_real()) {  // In 8 bits, Arm NN 20.08 rounds each partial sum.
    one("TransposeConvolution2d",
        LAYER(AddTransposeConvolution2dLayer(transposed, filter.tensor(), four)),
        {image(1, 5, 6, 3)}, image(1, 5, 12, 4));
  }

  for (const bool is_transposed : {false, true}) {
    FullyConnectedDescriptor dense;
    dense.m_BiasEnabled = true;
    dense.m_TransposeWeightMatrix = is_transposed;
    const Array matrix = noise(info(is_transposed ? TensorShape{4, 90} : TensorShape{90, 4}));
    one(is_transposed ? "FullyConnected transposed" : "FullyConnected",
        PRODUCT(AddFullyConnectedLayer, dense, matrix.tensor(), four), {x}, {2, 4}, 0.1F);
  }
}

void Cases::show_windows() const {
  const TensorShape x = image(2, 5, 7, 3);
  for (int choice = 0; choice < 12; ++choice) {
    auto pool = window<Pooling2dDescriptor>();
    pool.m_PoolHeight = 2;
    pool.m_PoolWidth = 3;
    pool.m_PoolType = static_cast<PoolingAlgorithm>(choice / 4);
    pool.m_PaddingMethod = static_cast<PaddingMethod>(choice % 2);
    pool.m_OutputShapeRounding = static_cast<OutputShapeRounding>(choice / 2 % 2);
    one("Pooling2d " + std::to_string(choice), LAYER(AddPooling2dLayer(pool)), {x},
        image(2, 5, 3 + choice / 2 % 2, 3));
  }
  for (int choice = 0; choice < 6; ++choice) {
    auto resize = laid_out<ResizeDescriptor>();
    resize.m_TargetHeight = 8;
    resize.m_TargetWidth = 4;
    resize.m_Method = static_cast<ResizeMethod>(choice % 2);
    resize.m_AlignCorners = choice / 2 == 1;
    resize.m_HalfPixelCenters = choice / 2 == 2;
    one("Resize " + std::to_string(choice), LAYER(AddResizeLayer(resize)), {x}, image(2, 8, 4, 3));
  }
#ifdef HAS_20_08
  auto bilinear = laid_out<ResizeBilinearDescriptor>();
  bilinear.m_TargetHeight = bilinear.m_TargetWidth = 9;
  one("ResizeBilinear", LAYER(AddResizeBilinearLayer(bilinear)), {x}, image(2, 9, 9, 3));
#else
  noise(info(x));  // Later cases must get the same numbers.
#endif
}

void Cases::show_normalizations() const {
  const TensorShape x = image(2, 4, 5, 6);
  for (const int within : {0, 1}) {
    auto local = laid_out<NormalizationDescriptor>();
    local.m_NormChannelType = static_cast<NormalizationAlgorithmChannel>(within);
    local.m_NormSize = 3;
    local.m_Alpha = 0.5F;
    local.m_Beta = 0.75F;
    local.m_K = 2;
    // Arm NN 20.08 takes any tensor for NCHW within a channel.
    if (within == 0 || layout_ == DataLayout::NCHW) {
      one("Normalization " + std::to_string(within), LAYER(AddNormalizationLayer(local)), {x}, x);
    }
  }
  one("L2Normalization", LAYER(AddL2NormalizationLayer(laid_out<L2NormalizationDescriptor>())), {x},
      x);

  const Array mean = noise(info({6}));
  const Array variance = is_real() ? noise(info({6}), 0.5F) : Array(info({6}), Numbers(6, 127));
  const Array beta = noise(info({6}));
  const Array gamma = noise(info({6}));
  one("BatchNormalization",
      LAYER(AddBatchNormalizationLayer(laid_out<BatchNormalizationDescriptor>(), mean.tensor(),
                                       variance.tensor(), beta.tensor(), gamma.tensor())),
      {x}, x, 0.05F);
  if (is_real()) {
    auto instance = laid_out<InstanceNormalizationDescriptor>();
    instance.m_Gamma = 2;
    instance.m_Beta = 1;
    one("InstanceNormalization", LAYER(AddInstanceNormalizationLayer(instance)), {x}, x);
  }
}

void Cases::show_blocks() const {
  SpaceToBatchNdDescriptor to_batch({2, 3}, {{1, 0}, {0, 1}});
  to_batch.m_DataLayout = layout_;
  one("SpaceToBatchNd", LAYER(AddSpaceToBatchNdLayer(to_batch)), {image(2, 3, 5, 2)},
      image(12, 2, 2, 2));
  BatchToSpaceNdDescriptor to_space({2, 3}, {{1, 0}, {0, 1}});
  to_space.m_DataLayout = layout_;
  one("BatchToSpaceNd", LAYER(AddBatchToSpaceNdLayer(to_space)), {image(12, 2, 2, 2)},
      image(2, 3, 5, 2));
  const SpaceToDepthDescriptor blocks(2, layout_);
  one("SpaceToDepth", LAYER(AddSpaceToDepthLayer(blocks)), {image(1, 4, 6, 3)}, image(1, 2, 3, 12));
  one("DepthToSpace", LAYER(AddDepthToSpaceLayer(blocks)), {image(2, 2, 3, 12)}, image(2, 4, 6, 3));
}

void Cases::show_elementwise() const {
  const TensorShape x{2, 3, 4};
  const TensorShape y{1, 3, 1};
  const Array positive = is_real() ? noise(info(x), 0.2F) : Array(info(x), Numbers(24, 125));
  for (int function = 0; function < 12; ++function) {
    const ActivationDescriptor activation(static_cast<ActivationFunction>(function), 0.6F, -0.3F);
    const bool is_root = activation.m_Function == ActivationFunction::Sqrt;
    show(label("Activation " + std::to_string(function)), LAYER(AddActivationLayer(activation)),
         {is_root ? positive : noise(info(x))}, {info(x)});
  }
  for (int operation = 0; operation < 5; ++operation) {
    show(label("ElementwiseUnary " + std::to_string(operation)),
         LAYER(AddElementwiseUnaryLayer(static_cast<UnaryOperation>(operation))), {positive},
         {info(x, 0.05F)});
  }
  for (int operation = 0; operation < 6; ++operation) {
    show(label("Comparison " + std::to_string(operation)),
         LAYER(AddComparisonLayer(static_cast<ComparisonOperation>(operation))),
         {{info({3}), {1, 2, 3}}, {info({3}), {2, 2, 2}}}, {{{3}, DataType::Boolean}});
  }
  one("Addition", LAYER(AddAdditionLayer()), {x, y}, x, 0.02F);
  one("Subtraction", LAYER(AddSubtractionLayer()), {x, y}, x, 0.02F);
  one("Multiplication", LAYER(AddMultiplicationLayer()), {x, y}, x);
  one("Maximum", LAYER(AddMaximumLayer()), {x, y}, x);
  one("Minimum", LAYER(AddMinimumLayer()), {x, y}, x);
  one("Prelu", LAYER(AddPreluLayer()), {x, y}, x);
#ifdef HAS_20_08
  one("Abs", LAYER(AddAbsLayer()), {x}, x);
#else
  noise(info(x));
#endif
  show(label("Division"), LAYER(AddDivisionLayer()), {noise(info(x)), positive}, {info(x, 0.3F)});
  if (is_real()) {
    one("Floor", LAYER(AddFloorLayer()), {x}, x);
  } else {
    show(label("Quantize"), LAYER(AddQuantizeLayer()), {noise(floats(x))}, {info(x)});
    show(label("Dequantize"), LAYER(AddDequantizeLayer()), {noise(info(x))}, {floats(x)});
  }
}

void Cases::show_rearranging() const {
  const TensorShape x{2, 3, 4};
  one("Reshape", LAYER(AddReshapeLayer(TensorShape{6, 4})), {x}, {6, 4});
  one("Permute", LAYER(AddPermuteLayer(PermutationVector{1, 2, 0})), {x}, {4, 2, 3});
  one("Transpose", LAYER(AddTransposeLayer(PermutationVector{1, 2, 0})), {x}, {3, 4, 2});
  one("Pad", LAYER(AddPadLayer({{{0, 1}, {2, 0}, {1, 1}}, 7})), {x}, {3, 5, 6});
  one("Stack", LAYER(AddStackLayer({1, 2, x})), {x, x}, {2, 2, 3, 4});
  const Array constant = noise(info(x));
  one("Constant", LAYER(AddConstantLayer(constant.tensor())), {}, x);
  show(label("Rank"), LAYER(AddRankLayer()), {constant},
       {ints(TensorShape(Dimensionality::Scalar))});
  if (is_real()) {
    show(label("Fill"), LAYER(AddFillLayer(2.5F)), {{ints({3}), {2, 3, 4}}}, {info(x)});
  }
}

void Cases::show_cutting() const {
  const TensorShape x{2, 3, 4};
  const std::vector<TensorShape> parts{{2, 1, 4}, {2, 2, 4}};
  one("Concat",
      LAYER(AddConcatLayer(CreateDescriptorForConcatenation(parts.begin(), parts.end(), 1))), parts,
      x);
  ViewsDescriptor views(2, 3);
  for (unsigned int i = 0; i < 6; ++i) {
    views.SetViewSize(i / 3, i % 3, parts[i / 3][i % 3]);
  }
  views.SetViewOriginCoord(1, 1, 1);
  show(label("Splitter"), LAYER(AddSplitterLayer(views)), {noise(info(x))},
       {info(parts[0]), info(parts[1])});
  one("Slice", LAYER(AddSliceLayer({{1, 0, 1}, {1, 2, 3}})), {x}, {1, 2, 3});
  StridedSliceDescriptor strided({1, 2, 0}, {2, 0, 0}, {1, -1, 2});
  strided.m_ShrinkAxisMask = 1;
  strided.m_EndMask = 4;
  one("StridedSlice", LAYER(AddStridedSliceLayer(strided)), {x}, {2, 2});
  show(label("Gather"), LAYER(AddGatherLayer(GatherDescriptor(0))),
       {noise(info(x)), {ints({3}), {1, 0, 1}}}, {info({3, 3, 4})});
}

void Cases::show_axes() const {
  const TensorShape x{2, 3, 4};
  one("Mean", LAYER(AddMeanLayer({{0, 2}, true})), {x}, {1, 3, 1});
  one("Mean of all", LAYER(AddMeanLayer(MeanDescriptor())), {x}, {1});
  SoftmaxDescriptor softmax;
  softmax.m_Beta = 2;
  softmax.m_Axis = 1;
  show(label("Softmax"), LAYER(AddSoftmaxLayer(softmax)), {noise(info(x))},
       {{x, type_, 1.0F / 256, type_ == DataType::QAsymmS8 ? -128 : 0}});
  if (is_real()) {
    one("LogSoftmax", LAYER(AddLogSoftmaxLayer(softmax)), {x}, x);
  }
  for (const int function : {0, 1}) {
    ArgMinMaxDescriptor extreme;
    extreme.m_Function = static_cast<ArgMinMaxFunction>(function);
    extreme.m_Axis = 1;
    show(label("ArgMinMax " + std::to_string(function)), LAYER(AddArgMinMaxLayer(extreme)),
         {noise(info(x))}, {ints({2, 4})});
  }
}

/// For 5 inputs, 4 cells and 4 outputs.
class LstmWeights {
 public:
  LstmWeights(bool is_real, bool is_coupled, bool has_extras) : is_real_(is_real) {
    if (!is_coupled) {
      params.m_InputToInputWeights = matrix(5);
      params.m_RecurrentToInputWeights = matrix(4);
      params.m_InputGateBias = bias();
      params.m_CellToInputWeights = has_extras ? vector() : nullptr;
      params.m_InputLayerNormWeights = has_extras ? vector() : nullptr;
    }
    params.m_InputToForgetWeights = matrix(5);
    params.m_InputToCellWeights = matrix(5);
    params.m_InputToOutputWeights = matrix(5);
    params.m_RecurrentToForgetWeights = matrix(4);
    params.m_RecurrentToCellWeights = matrix(4);
    params.m_RecurrentToOutputWeights = matrix(4);
    params.m_ForgetGateBias = bias();
    params.m_CellBias = bias();
    params.m_OutputGateBias = bias();
    if (has_extras) {
      params.m_CellToForgetWeights = vector();
      params.m_CellToOutputWeights = vector();
      params.m_ForgetLayerNormWeights = vector();
      params.m_CellLayerNormWeights = vector();
      params.m_OutputLayerNormWeights = vector();
      params.m_ProjectionWeights = matrix(4);
      params.m_ProjectionBias = bias();
    }
  }

  LstmInputParams params;

 private:
  const ConstTensor* keep(const TensorShape& shape, DataType quantized) {
    arrays_.push_back(noise(is_real_ ? floats(shape) : TensorInfo(shape, quantized, 1.0F / 128)));
    if (!is_real_ && quantized == DataType::QSymmS16) {
      // Arm NN rounds a gate to steps that follow from this scale, so it must be a fine one.
      Numbers numbers = arrays_.back().numbers();
      for (float& number : numbers) {
        number *= 256;
      }
      arrays_.back() = Array({shape, quantized, 1.0F / 32768}, numbers);
    }
    tensors_.push_back(arrays_.back().tensor());
    return &tensors_.back();
  }
  const ConstTensor* matrix(unsigned int depth) { return keep({4, depth}, DataType::QSymmS8); }
  const ConstTensor* vector() { return keep({4}, DataType::QSymmS16); }
  const ConstTensor* bias() { return keep({4}, DataType::Signed32); }

  bool is_real_;
  std::deque<Array> arrays_;
  std::deque<ConstTensor> tensors_;
};

void show_lstms() {
  const TensorInfo state = floats({2, 4});
  for (unsigned int choice = 0; choice < 4; ++choice) {
    LstmDescriptor lstm;
    lstm.m_ActivationFunc = 4;
    lstm.m_ClippingThresCell = 0.6F;
    lstm.m_ClippingThresProj = 0.5F;
    lstm.m_CifgEnabled = choice % 2 == 1;
    lstm.m_PeepholeEnabled = lstm.m_ProjectionEnabled = lstm.m_LayerNormEnabled = choice >= 2;
    const LstmWeights weights(true, lstm.m_CifgEnabled, choice >= 2);
    show("Lstm " + std::to_string(choice), LAYER(AddLstmLayer(lstm, weights.params)),
         {noise(floats({2, 5})), noise(state), noise(state)},
         {floats({2, 16 - 4 * (choice % 2)}), state, state, state}, 1);
  }

  const TensorInfo output({2, 4}, DataType::QAsymmS8, 1.0F / 64, 3);
  const TensorInfo cell({2, 4}, DataType::QSymmS16, 1.0F / 256);
  for (const bool is_coupled : {false, true}) {
    QLstmDescriptor lstm;
    lstm.m_CifgEnabled = is_coupled;
    lstm.m_LayerNormEnabled = true;
    lstm.m_InputIntermediateScale = lstm.m_ForgetIntermediateScale = 1.0F / 4096;
    lstm.m_CellIntermediateScale = lstm.m_OutputIntermediateScale = 1.0F / 4096;
    lstm.m_HiddenStateScale = output.GetQuantizationScale();
    lstm.m_HiddenStateZeroPoint = output.GetQuantizationOffset();
    const LstmWeights weights(false, is_coupled, true);
    show(is_coupled ? "QLstm coupled" : "QLstm", LAYER(AddQLstmLayer(lstm, weights.params)),
         {noise({{2, 5}, DataType::QAsymmS8, 1.0F / 128}), noise(output), noise(cell)},
         {output, cell, output});
  }
}

void show_detections() {
  // In pairs, far apart: Arm NN 20.08 lets a box that is suppressed go on to suppress others.
  Numbers places;
  for (int i = 0; i < 20; ++i) {
    places.insert(places.end(), {static_cast<float>(i - i % 2), 0, 1, 1});
  }
  const Array anchors(floats({20, 4}), places);
  for (const bool is_regular : {false, true}) {
    DetectionPostProcessDescriptor detect;
    detect.m_MaxDetections = 6;
    detect.m_DetectionsPerClass = 3;
    detect.m_NumClasses = 3;
    detect.m_NmsScoreThreshold = 0.4F;
    detect.m_NmsIouThreshold = 0.3F;
    detect.m_UseRegularNms = is_regular;
    detect.m_ScaleX = detect.m_ScaleY = 10;
    detect.m_ScaleW = detect.m_ScaleH = 5;
    show(is_regular ? "DetectionPostProcess regular" : "DetectionPostProcess",
         LAYER(AddDetectionPostProcessLayer(detect, anchors.tensor())),
         {noise(floats({1, 20, 4})), noise(floats({1, 20, 4}), 0)},
         {floats({1, 6, 4}), floats({1, 6}), floats({1, 6}), floats({1})});
  }
}

#if HAS_23_08
// tests/python/test_armnn.py tells the release by the word "later" in these names.

void show_later_elementwise() {
  const TensorInfo x = floats({2, 3, 4});
  for (int operation = 0; operation < 8; ++operation) {
    show("later ElementwiseBinary " + std::to_string(operation),
         LAYER(AddElementwiseBinaryLayer(static_cast<BinaryOperation>(operation))),
         {noise(x, 0.5F), noise(floats({1, 3, 1}), 0.5F)}, {x});
  }
  for (const auto operation : {UnaryOperation::Log, UnaryOperation::Sin, UnaryOperation::Ceil}) {
    show("later ElementwiseUnary " + std::to_string(static_cast<int>(operation)),
         LAYER(AddElementwiseUnaryLayer(operation)), {noise(x, 0.5F)}, {x});
  }
  const TensorInfo flags({4}, DataType::Boolean);
  show("later Comparison, as LogicalBinary",
       LAYER(AddLogicalBinaryLayer(LogicalBinaryOperation::LogicalOr)),
       {{flags, {0, 0, 1, 1}}, {flags, {0, 1, 0, 1}}}, {flags});
  show("later Cast", LAYER(AddCastLayer()), {{ints({2}), {3, -4}}}, {floats({2})});
}

void show_later_movement() {
  const Array x = noise(floats({2, 3, 4}));
  for (int operation = 0; operation < 5; ++operation) {
    ReduceDescriptor reduce;
    reduce.m_KeepDims = true;
    reduce.m_vAxis = {1};
    reduce.m_ReduceOperation = static_cast<ReduceOperation>(operation);
    show("later Reduce " + std::to_string(operation), LAYER(AddReduceLayer(reduce)), {x},
         {floats({2, 1, 4})});
  }
  for (const auto mode : {PaddingMode::Reflect, PaddingMode::Symmetric}) {
    show("later Pad " + std::to_string(static_cast<int>(mode)),
         LAYER(AddPadLayer({{{0, 1}, {2, 0}, {1, 1}}, 0, mode})), {x}, {floats({3, 5, 6})});
  }
  show("later Shape", LAYER(AddShapeLayer()), {x}, {ints({3})});
  show("later ChannelShuffle", LAYER(AddChannelShuffleLayer({3, 1})), {noise(floats({1, 6, 2, 1}))},
       {floats({1, 6, 2, 1})});
  show("later GatherNd", LAYER(AddGatherNdLayer()), {x, {ints({2, 2}), {1, 2, 0, 1}}},
       {floats({2, 4})});
  show("later ReverseV2", LAYER(AddReverseV2Layer()), {x, {ints({1}), {1}}}, {x.info});
  show("later Tile", LAYER(AddTileLayer(TileDescriptor({1, 2, 1}))), {x}, {floats({2, 6, 4})});
  const auto add_with_own_shape = [](INetwork& network) {
    IConnectableLayer* layer = network.AddElementwiseBinaryLayer(BinaryOperation::Add);
    layer->GetInputSlot(1).SetTensorInfo(floats({1, 1, 4}));
    return layer;
  };
  show("later input slot", add_with_own_shape, {x, noise(floats({4}))}, {x.info});
}

void show_later_products() {
  show("later BatchMatMul", LAYER(AddBatchMatMulLayer({true, false})),
       {noise(floats({2, 3, 4})), noise(floats({2, 3, 5}))}, {floats({2, 4, 5})});
  const Array volume = noise(floats({1, 3, 4, 5, 2}));
  Convolution3dDescriptor conv;
  conv.m_PadFront = 1;
  conv.m_StrideX = conv.m_DilationY = 2;
  show("later Convolution3d", LAYER(AddConvolution3dLayer(conv)),
       {volume, noise(floats({2, 2, 3, 2, 3}))}, {floats({1, 3, 2, 2, 3})});
  Pooling3dDescriptor pool;
  pool.m_DataLayout = DataLayout::NDHWC;
  pool.m_PoolDepth = pool.m_StrideX = 2;
  pool.m_PoolWidth = 3;
  pool.m_PoolHeight = pool.m_StrideY = pool.m_StrideZ = 1;
  show("later Pooling3d", LAYER(AddPooling3dLayer(pool)), {volume}, {floats({1, 2, 4, 2, 2})});

  LstmDescriptor lstm;
  lstm.m_ActivationFunc = 4;
  lstm.m_CifgEnabled = false;
  const LstmWeights weights(true, false, false);
  const TensorInfo state = floats({2, 4});
  const TensorInfo steps = floats({2, 3, 4});
  show("later UnidirectionalSequenceLstm",
       LAYER(AddUnidirectionalSequenceLstmLayer(lstm, weights.params)),
       {noise(floats({2, 3, 5})), noise(state), noise(state)}, {steps, steps, steps}, 2);
}

#endif

void show_model(const char* path) {
  const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
  INetworkPtr network = parser->CreateNetworkFromBinaryFile(path);
  if (mode == "--convert") {
    const auto serializer = armnnSerializer::ISerializer::Create();
    serializer->Serialize(*network);
    std::stringstream file;
    serializer->SaveSerializedToStream(file);
    network = armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(file);
  }
  const IRuntimePtr runtime = IRuntime::Create(IRuntime::CreationOptions());
  NetworkId id = 0;
  runtime->LoadNetwork(id, Optimize(*network, {backend}, runtime->GetDeviceSpec()));

  std::deque<Array> arrays;
  InputTensors inputs;
  OutputTensors outputs;
  for (const std::string& name : parser->GetSubgraphInputTensorNames(0)) {
    const BindingPointInfo binding = parser->GetNetworkInputBindingInfo(0, name);
    arrays.push_back(noise(binding.second));
    inputs.emplace_back(binding.first, arrays.back().tensor());
  }
  const std::vector<std::string> names = parser->GetSubgraphOutputTensorNames(0);
  for (const std::string& name : names) {
    const LayerBindingId binding = parser->GetNetworkOutputBindingInfo(0, name).first;
    arrays.emplace_back(runtime->GetOutputTensorInfo(id, binding));
    outputs.emplace_back(binding, Tensor(arrays.back().info, arrays.back().bytes.data()));
  }
  runtime->EnqueueWorkload(id, inputs, outputs);
  for (size_t i = 0; i < names.size(); ++i) {
    print(names[i], arrays[inputs.size() + i]);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  backend = BackendId(argc > 1 ? argv[1] : "CpuRef");
  if (argc > 3) {
    mode = argv[2];
    folder = argv[3];
  }
  if (argc == 3 || mode == "--convert") {
    show_model(argv[argc - 1]);
    return 0;
  }
  for (const DataType type : {DataType::Float32, DataType::QAsymmU8, DataType::QAsymmS8}) {
    Cases(type, DataLayout::NHWC).show_all();
    Cases(type, DataLayout::NCHW).show_all();
  }
  show_lstms();
  show_detections();
#if HAS_23_08
  show_later_elementwise();
  show_later_movement();
  show_later_products();
#endif
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

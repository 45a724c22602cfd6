// The layers and forms that came after Arm NN 20.08, against values worked out here.

#include <gmock/gmock.h>

#include <cmath>

#include "one_layer.hpp"

namespace one_layer {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

Numbers result_of(const AddLayer& add, const std::vector<Array>& inputs, const TensorInfo& output) {
  return run(Compute::CpuAcc, add, inputs, {output})[0].numbers();
}

auto near(const Numbers& expected, float tolerance = 1e-5F) {
  return Pointwise(FloatNear(tolerance), expected);
}

TensorInfo flags(unsigned int count) { return {{count}, DataType::Boolean}; }

/// 1, 2, 3 and so on.
Array counting(const TensorShape& shape) {
  Numbers numbers;
  while (numbers.size() < shape.GetNumElements()) {
    numbers.push_back(numbers.size() + 1);
  }
  return {floats(shape), numbers};
}

TEST(LaterLayers, WorkElementByElement) {
  const Array x(floats({2}), {0.5, 2});
  const Array y(floats({2}), {2, -1});
  const Numbers binary[] = {{2.5, 1}, {0.25, -2}, {2, 2},    {0.5, -1},
                            {1, -2},  {-1.5, 3},  {2.25, 9}, {0.25, 0.5}};
  for (int operation = 0; operation < 8; ++operation) {
    EXPECT_THAT(
        result_of(LAYER(AddElementwiseBinaryLayer(BinaryOperation(operation))), {x, y}, x.info),
        near(binary[operation]));
  }
  const auto unary = [&](UnaryOperation operation) {
    return result_of(LAYER(AddElementwiseUnaryLayer(operation)), {x}, x.info);
  };
  EXPECT_THAT(unary(UnaryOperation::Log), near({std::log(0.5F), std::log(2.0F)}));
  EXPECT_THAT(unary(UnaryOperation::Sin), near({std::sin(0.5F), std::sin(2.0F)}));
  EXPECT_THAT(unary(UnaryOperation::Ceil), ElementsAre(1, 2));
  EXPECT_THAT(result_of(LAYER(AddActivationLayer(ActivationFunction::Gelu)), {y}, y.info),
              near({1.9544997F, -0.1586553F}));
}

TEST(LaterLayers, AreLogical) {
  const Array a(flags(4), {0, 0, 1, 1});
  const Array b(flags(4), {0, 1, 0, 1});
  using enum LogicalBinaryOperation;
  EXPECT_THAT(result_of(LAYER(AddLogicalBinaryLayer(LogicalAnd)), {a, b}, a.info),
              ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(result_of(LAYER(AddLogicalBinaryLayer(LogicalOr)), {a, b}, a.info),
              ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(result_of(LAYER(AddElementwiseUnaryLayer(UnaryOperation::LogicalNot)), {a}, a.info),
              ElementsAre(1, 1, 0, 0));
}

TEST(LaterLayers, CastTheStoredNumbers) {
  const TensorInfo bytes({2}, DataType::QAsymmU8, 0.5F, 10);
  EXPECT_THAT(result_of(LAYER(AddCastLayer()), {{bytes, {3, 200}}}, floats({2})),
              ElementsAre(3, 200));
  EXPECT_THAT(result_of(LAYER(AddCastLayer()), {{ints({2}), {3, 200}}}, bytes),
              ElementsAre(3, 200));

  const TensorInfo halves({1}, DataType::Float16);
  const Array half =
      run(Compute::CpuAcc, LAYER(AddConvertFp32ToFp16Layer()), {{floats({1}), {1.5}}}, {halves})[0];
  EXPECT_THAT(half.bytes, ElementsAre(0x00, 0x3e));
  const Array sum = run(Compute::CpuAcc, LAYER(AddAdditionLayer()), {half, half}, {halves})[0];
  EXPECT_THAT(result_of(LAYER(AddConvertFp16ToFp32Layer()), {sum}, floats({1})), ElementsAre(3));
}

TEST(LaterLayers, Rearrange) {
  const Array x = counting({2, 3});
  EXPECT_THAT(result_of(LAYER(AddShapeLayer()), {x}, ints({2})), ElementsAre(2, 3));
  EXPECT_THAT(result_of(LAYER(AddTileLayer({{1, 2}})), {x}, floats({2, 6})),
              ElementsAre(1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6));
  EXPECT_THAT(
      result_of(LAYER(AddBroadcastToLayer(TensorShape{2, 2})), {counting({2, 1})}, floats({2, 2})),
      ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(result_of(LAYER(AddChannelShuffleLayer({2, 1})), {counting({1, 6})}, floats({1, 6})),
              ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(result_of(LAYER(AddReverseV2Layer()), {x, {ints({1}), {1}}}, x.info),
              ElementsAre(3, 2, 1, 6, 5, 4));
  const auto padded = [&](PaddingMode mode) {
    return result_of(LAYER(AddPadLayer({{{2, 1}}, 0, mode})), {counting({3})}, floats({6}));
  };
  EXPECT_THAT(padded(PaddingMode::Reflect), ElementsAre(3, 2, 1, 2, 3, 2));
  EXPECT_THAT(padded(PaddingMode::Symmetric), ElementsAre(2, 1, 1, 2, 3, 3));
  SpaceToBatchNdDescriptor blocks({2}, {{0, 0}});
  blocks.m_DataLayout = DataLayout::NHWC;
  EXPECT_THAT(
      result_of(LAYER(AddSpaceToBatchNdLayer(blocks)), {counting({1, 4, 1})}, floats({2, 2, 1})),
      ElementsAre(1, 3, 2, 4));
}

TEST(LaterLayers, GatherAndScatter) {
  const Array x = counting({3});
  const Array indices(ints({2, 1}), {2, 0});
  const Array updates(floats({2}), {2, 5});
  EXPECT_THAT(result_of(LAYER(AddGatherNdLayer()), {x, indices}, floats({2})), ElementsAre(3, 1));
  const Numbers scattered[] = {{5, 2, 2}, {6, 2, 5}, {-4, 2, 1}, {5, 2, 3}, {1, 2, 2}, {5, 2, 6}};
  for (int function = 0; function < 6; ++function) {
    EXPECT_EQ(result_of(LAYER(AddScatterNdLayer(ScatterNdFunction(function))),
                        {x, indices, updates}, x.info),
              scattered[function]);
  }
  EXPECT_THAT(result_of(LAYER(AddScatterNdLayer({ScatterNdFunction::Update, false})),
                        {{ints({1}), {3}}, indices, updates}, x.info),
              ElementsAre(5, 0, 2));
}

TEST(LaterLayers, ReduceAndPool) {
  const Numbers reduced[] = {{6, 15}, {3, 6}, {2, 5}, {1, 4}, {6, 120}};
  for (int operation = 0; operation < 5; ++operation) {
    ReduceDescriptor reduce;
    reduce.m_vAxis = {1};
    reduce.m_ReduceOperation = ReduceOperation(operation);
    EXPECT_THAT(result_of(LAYER(AddReduceLayer(reduce)), {counting({2, 3})}, floats({2})),
                near(reduced[operation]));
  }
  Pooling3dDescriptor pool;
  pool.m_PoolType = PoolingAlgorithm::Average;
  pool.m_PoolDepth = pool.m_PoolWidth = 2;
  pool.m_PoolHeight = pool.m_StrideX = pool.m_StrideY = pool.m_StrideZ = 1;
  EXPECT_THAT(result_of(LAYER(AddPooling3dLayer(pool)), {counting({1, 1, 2, 2, 2})},
                        floats({1, 1, 1, 2, 1})),
              ElementsAre(3.5, 5.5));
}

Convolution2dDescriptor biased_nhwc() {
  Convolution2dDescriptor conv;
  conv.m_BiasEnabled = true;
  conv.m_DataLayout = DataLayout::NHWC;
  return conv;
}

TEST(LaterLayers, TakeWeightsThroughSlots) {
  const Array bias(floats({2}), {100, 200});
  const Array pixel = counting({1, 1, 1, 2});
  EXPECT_THAT(result_of(LAYER(AddConvolution2dLayer(biased_nhwc())),
                        {pixel, counting({2, 1, 1, 2}), bias}, pixel.info),
              ElementsAre(105, 211));
  // Outputs 0 and 1 are of the first channel.
  EXPECT_THAT(result_of(LAYER(AddDepthwiseConvolution2dLayer({})),
                        {counting({1, 2, 1, 2}), counting({1, 1, 2, 4})}, floats({1, 4, 1, 1})),
              ElementsAre(1 + 2 * 5, 2 + 2 * 6, 3 * 3 + 4 * 7, 3 * 4 + 4 * 8));
  EXPECT_THAT(
      result_of(LAYER(AddConvolution3dLayer({})),
                {counting({1, 2, 1, 1, 1}), counting({2, 1, 1, 1, 2})}, floats({1, 1, 1, 1, 2})),
      ElementsAre(1 + 2 * 3, 2 + 2 * 4));
  FullyConnectedDescriptor dense;
  dense.m_BiasEnabled = true;
  EXPECT_THAT(result_of(LAYER(AddFullyConnectedLayer(dense)),
                        {counting({1, 2}), counting({2, 2}), bias}, floats({1, 2})),
              ElementsAre(107, 210));
  EXPECT_THAT(result_of(LAYER(AddBatchMatMulLayer({true, false})),
                        {counting({1, 2, 1}), counting({1, 2, 2})}, floats({1, 1, 2})),
              ElementsAre(7, 10));
}

TEST(LaterLayers, HaveScalesForEachChannel) {
  const Array weights({{2, 1, 1, 2}, DataType::QSymmS8, Numbers{0.5, 0.25}, 0}, {1, 2, 4, 8});
  const Array bias(ints({2}), {4, 8});
  const auto add = [&](INetwork& network) {
    return with_weights(network, network.AddConvolution2dLayer(biased_nhwc()), weights.tensor(),
                        bias.tensor());
  };
  const TensorInfo pixel({1, 1, 1, 2}, DataType::QAsymmS8, 2, 1);
  EXPECT_THAT(result_of(add, {{pixel, {3, 5}}}, pixel),
              ElementsAre((2 + 8 + 4) / 2 + 1, (8 + 32 + 8) / 4 + 1));
}

TEST(LaterLayers, TransposeToAStatedShape) {
  const Array filter = counting({1, 1, 1, 2});
  TransposeConvolution2dDescriptor conv;
  conv.m_StrideX = 2;
  conv.m_OutputShapeEnabled = true;
  conv.m_OutputShape = {1, 1, 1, 5};
  EXPECT_THAT(
      result_of(LAYER(AddTransposeConvolution2dLayer(conv, filter.tensor(), EmptyOptional())),
                {filter}, floats({1, 1, 1, 5})),
      ElementsAre(1, 2, 2, 4, 0));
}

/// One cell, with the same weights and bias for every gate.
struct TinyLstm {
  template <class Params>
  Params params() const {
    Params p;
    p.m_InputToInputWeights = p.m_InputToForgetWeights = &weight;
    p.m_InputToCellWeights = p.m_InputToOutputWeights = &weight;
    p.m_RecurrentToInputWeights = p.m_RecurrentToForgetWeights = &weight;
    p.m_RecurrentToCellWeights = p.m_RecurrentToOutputWeights = &weight;
    p.m_InputGateBias = p.m_ForgetGateBias = p.m_CellBias = p.m_OutputGateBias = &bias;
    return p;
  }

  /// With weights of 0.5 and a bias of 0.25.
  void step(float x) {
    const float sum = (x + output) / 2 + 0.25F;
    const float gate = 1 / (1 + std::exp(-sum));
    cell = gate * (cell + std::tanh(sum));
    output = gate * std::tanh(cell);
  }

  ConstTensor weight;
  ConstTensor bias;
  float output = 0.5;
  float cell = 1;
};

TEST(LaterLayers, RunAnLstmOverASequence) {
  const Array weight(floats({1, 1}), {0.5});
  const Array bias(floats({1}), {0.25});
  TinyLstm lstm{weight.tensor(), bias.tensor()};
  const TensorInfo state = floats({1, 1});
  LstmDescriptor plain;
  plain.m_ActivationFunc = 4;
  plain.m_CifgEnabled = false;
  const std::vector<Array> results =
      run(Compute::CpuAcc,
          LAYER(AddUnidirectionalSequenceLstmLayer(plain, lstm.params<LstmInputParams>())),
          {counting({1, 2, 1}), {state, {0.5}}, {state, {1}}}, {state, state, floats({1, 2, 1})});
  lstm.step(1);
  const float first = lstm.output;
  lstm.step(2);
  EXPECT_THAT(results[1].numbers(), near({lstm.cell}));
  EXPECT_THAT(results[2].numbers(), near({first, lstm.output}));
}

// Arm NN 20.08 has this layer only on Arm's own processors and GPUs.
TEST(LaterLayers, RunAQuantizedLstm) {
  const TensorInfo bytes({1, 1}, DataType::QAsymmU8, 1.0F / 128, 128);
  const TensorInfo cell({1, 1}, DataType::QSymmS16, 1.0F / 2048);
  const Array weight(bytes, {192});
  const Array bias(ints({1}), {4096});
  TinyLstm lstm{weight.tensor(), bias.tensor()};
  const std::vector<Array> results =
      run(Compute::CpuAcc, LAYER(AddQuantizedLstmLayer(lstm.params<QuantizedLstmInputParams>())),
          {{bytes, {160}}, {cell, {2048}}, {bytes, {192}}}, {cell, bytes});
  lstm.step(0.25);
  EXPECT_THAT(results[0].numbers(), near({lstm.cell * 2048}, 0.51F));
  EXPECT_THAT(results[1].numbers(), near({lstm.output * 128 + 128}, 0.51F));
}

/// Of at most two boxes, each with one class.
DetectionPostProcessDescriptor two_detections() {
  DetectionPostProcessDescriptor detect;
  detect.m_MaxDetections = 2;
  detect.m_NumClasses = 1;
  detect.m_NmsScoreThreshold = detect.m_NmsIouThreshold = 0.5;
  detect.m_ScaleX = detect.m_ScaleY = detect.m_ScaleW = detect.m_ScaleH = 1;
  return detect;
}

TEST(LaterLayers, DropDetectionsUnderTheThreshold) {
  // The last two boxes are the same.
  const Array anchors(floats({3, 4}), {9, 9, 2, 2, 1, 1, 2, 2, 1, 1, 2, 2});
  const DetectionPostProcessDescriptor detect = two_detections();
  const std::vector<Array> results =
      run(Compute::CpuAcc, LAYER(AddDetectionPostProcessLayer(detect, anchors.tensor())),
          {floats({1, 3, 4}), {floats({1, 3, 2}), {0, 0.25, 0, 0.75, 0, 1}}},
          {floats({1, 2, 4}), floats({1, 2}), floats({1, 2}), floats({1})});
  EXPECT_THAT(results[0].numbers(), ElementsAre(0, 0, 2, 2, 0, 0, 0, 0));
  EXPECT_THAT(results[3].numbers(), ElementsAre(1));
}

TEST(LaterLayers, GiveARowForEachClassOfADetection) {
  // Two boxes far apart, with room for three classes each, though there are only two.
  const Array anchors(floats({2, 4}), {1, 1, 2, 2, 9, 9, 2, 2});
  const Array scores(floats({1, 2, 3}), {0, 0.25, 0.75, 0, 1, 0.5});
  for (const bool is_regular : {false, true}) {
    DetectionPostProcessDescriptor detect = two_detections();
    detect.m_MaxClassesPerDetection = 3;
    detect.m_DetectionsPerClass = detect.m_NumClasses = 2;
    detect.m_NmsScoreThreshold = 0.125;
    detect.m_UseRegularNms = is_regular;
    const std::vector<Array> results =
        run(Compute::CpuAcc, LAYER(AddDetectionPostProcessLayer(detect, anchors.tensor())),
            {floats({1, 2, 4}), scores},
            {floats({1, 6, 4}), floats({1, 6}), floats({1, 6}), floats({1})});
    // Regular suppression gives the best two of all classes' boxes, each with its one class.
    Numbers corners = is_regular ? Numbers{8, 8, 10, 10, 0, 0, 2, 2}
                                 : Numbers{8, 8, 10, 10, 8, 8, 10, 10, 0, 0, 2, 2, 0, 0, 2, 2};
    corners.resize(24);
    EXPECT_EQ(results[0].numbers(), corners);
    EXPECT_EQ(results[1].numbers(),
              is_regular ? Numbers({0, 1, 0, 0, 0, 0}) : Numbers({0, 1, 1, 0, 0, 0}));
    EXPECT_EQ(results[2].numbers(),
              is_regular ? Numbers({1, 0.75, 0, 0, 0, 0}) : Numbers({1, 0.5, 0.75, 0.25, 0, 0}));
    EXPECT_THAT(results[3].numbers(), ElementsAre(is_regular ? 2 : 4));
  }
}

TEST(LaterLayers, KeepTheirWeightsWhenTheNetworkAndTheCallersCopyAreGone) {
  const IRuntimePtr runtime = IRuntime::Create({});
  Array weights = counting({100});
  const Numbers expected = weights.numbers();
  INetworkPtr network = build(LAYER(AddConstantLayer(weights.tensor())), {}, {weights.info});
  std::ranges::fill(weights.bytes, 0);
  IOptimizedNetworkPtr optimized = Optimize(*network, {Compute::CpuAcc}, runtime->GetDeviceSpec());
  network.reset();
  NetworkId id = 0;
  ASSERT_EQ(runtime->LoadNetwork(id, std::move(optimized)), Status::Success);
  Array result(weights.info);
  runtime->EnqueueWorkload(id, {}, {{0, Tensor(result.info, result.bytes.data())}});
  EXPECT_EQ(result.numbers(), expected);
}

/// What `Optimize` says of the layer, whose result has no declared shape.
std::string refusal_of(const AddLayer& add, const std::vector<Array>& inputs) try {
  const TensorInfo open = floats(TensorShape(Dimensionality::NotSpecified));
  Optimize(*build(add, inputs, {open}), {Compute::CpuAcc}, IRuntime::Create({})->GetDeviceSpec());
  return "nothing";
} catch (const LayerValidationException& error) {
  return error.what();
}

TEST(WrongLayers, AreRefusedIfTheirDescriptorHasAnotherRank) {
  const Array x = counting({2, 3});
  OriginsDescriptor origins(2, 20);
  origins.SetViewOriginCoord(1, 19, 1);
  EXPECT_THAT(refusal_of(LAYER(AddConcatLayer(origins)), {x, x}), HasSubstr("as many dimensions"));
  EXPECT_THAT(refusal_of(LAYER(AddConcatLayer({0, 2})), {}), HasSubstr("needs views"));
  EXPECT_THAT(refusal_of(LAYER(AddSplitterLayer({1, 1})), {x}), HasSubstr("as many dimensions"));
  const BatchToSpaceNdDescriptor blocks({2, 2, 2}, {{0, 0}, {0, 0}, {0, 0}});
  EXPECT_THAT(refusal_of(LAYER(AddBatchToSpaceNdLayer(blocks)), {counting({8, 1, 1, 1, 1})}),
              HasSubstr("one or two spatial axes"));
}

TEST(WrongLayers, AreRefusedByName) {
  const Array x = counting({2, 3});
  EXPECT_THAT(
      [&] {
        result_of(LAYER(AddFloorLayer("down")), {x}, floats({3, 2}));
      },
      ThrowsMessage<LayerValidationException>(HasSubstr("'down': its result has the shape")));
  EXPECT_THAT(
      [&] { result_of(LAYER(AddAdditionLayer("sum")), {x}, x.info); },
      ThrowsMessage<LayerValidationException>(HasSubstr("slot 1 of 'sum' is not connected")));
  EXPECT_THAT(
      [&] {
        result_of(LAYER(AddAdditionLayer("sum")), {x, counting({4})}, x.info);
      },
      ThrowsMessage<LayerValidationException>(HasSubstr("'sum'")));
  EXPECT_THAT(
      [&] {
        result_of(LAYER(AddLstmLayer({}, {})), {x, x, x}, x.info);
      },
      ThrowsMessage<LayerValidationException>(HasSubstr("weights that are not given")));
  EXPECT_THAT(
      [&] {
        result_of(LAYER(AddChannelShuffleLayer({2, 1})), {x}, x.info);
      },
      ThrowsMessage<LayerValidationException>(HasSubstr("3 channels do not make 2 equal groups")));
  const DetectionPostProcessDescriptor detect = two_detections();
  EXPECT_THAT(
      [&] {
        result_of(LAYER(AddDetectionPostProcessLayer(detect, x.tensor())), {x, x}, x.info);
      },
      ThrowsMessage<LayerValidationException>(HasSubstr("it takes boxes [1, N, 4]")));
  EXPECT_THAT(
      [&] {
        result_of(LAYER(AddBatchMatMulLayer({false, false, true})), {x, x}, x.info);
      },
      ThrowsMessage<UnimplementedException>(HasSubstr("docs/from-arm-nn.md")));
}

}  // namespace
}  // namespace one_layer

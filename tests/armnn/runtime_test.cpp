#include <gmock/gmock.h>

#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <armnnUtils/DataLayoutIndexed.hpp>
#include <armnnUtils/Permute.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <numeric>

#include "one_layer.hpp"

namespace one_layer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Runtimes : public testing::Test {
 protected:
  /// Floor and then Neg, with the shapes left to be inferred.
  Runtimes() {
    IConnectableLayer* input = network->AddInputLayer(7);
    floor = network->AddFloorLayer("floor");
    IConnectableLayer* negate = network->AddElementwiseUnaryLayer(UnaryOperation::Neg, "negate");
    input->GetOutputSlot(0).SetTensorInfo(x.info);
    input->GetOutputSlot(0).Connect(floor->GetInputSlot(0));
    floor->GetOutputSlot(0).Connect(negate->GetInputSlot(0));
    negate->GetOutputSlot(0).Connect(network->AddOutputLayer(7)->GetInputSlot(0));
  }

  IOptimizedNetworkPtr optimize(const OptimizerOptionsOpaque& options = {}) {
    return Optimize(*network, {"Absent", Compute::CpuAcc}, runtime->GetDeviceSpec(), options);
  }

  void load(const OptimizerOptionsOpaque& options = {}) {
    ASSERT_EQ(runtime->LoadNetwork(id, optimize(options)), Status::Success);
  }

  Status enqueue() { return runtime->EnqueueWorkload(id, inputs, outputs); }

  IRuntimePtr runtime = IRuntime::Create({});
  INetworkPtr network = INetwork::Create();
  IConnectableLayer* floor;
  NetworkId id = -1;
  Array x{floats({2}), {1.5, -1.5}};
  Array y{floats({2})};
  InputTensors inputs{{7, x.tensor()}};
  OutputTensors outputs{{7, Tensor(y.info, y.bytes.data())}};
};

TEST_F(Runtimes, LoadRunAndUnload) {
  load();
  network.reset();
  EXPECT_EQ(runtime->GetOutputTensorInfo(id, 7), y.info);
  EXPECT_EQ(enqueue(), Status::Success);
  EXPECT_THAT(y.numbers(), ElementsAre(-1, 2));
  EXPECT_EQ(runtime->UnloadNetwork(id), Status::Success);
  EXPECT_EQ(enqueue(), Status::Failure);
  EXPECT_EQ(runtime->UnloadNetwork(id), Status::Failure);
}

TEST_F(Runtimes, ListTheirBackendsAndRunOnEach) {
  const BackendIdSet backends = runtime->GetDeviceSpec().GetSupportedBackends();
  EXPECT_EQ(backends, (BackendIdSet{"CpuRef", "CpuAcc", "GpuAcc"}));
  for (const BackendId& backend : backends) {
    y = Array(y.info);
    outputs = {{7, Tensor(y.info, y.bytes.data())}};
    runtime->LoadNetwork(id, Optimize(*network, {backend}, runtime->GetDeviceSpec()));
    enqueue();
    EXPECT_THAT(y.numbers(), ElementsAre(-1, 2));
  }
  EXPECT_THROW(Optimize(*network, {"Absent"}, runtime->GetDeviceSpec()), InvalidArgumentException);
}

TEST_F(Runtimes, RefuseWrongTensors) {
  load();
  EXPECT_THROW(runtime->EnqueueWorkload(id, {}, outputs), InvalidArgumentException);
  EXPECT_THROW(runtime->EnqueueWorkload(id, {{8, x.tensor()}}, outputs), InvalidArgumentException);
  outputs[0].second.GetInfo() = floats({1});
  EXPECT_THROW(enqueue(), InvalidArgumentException);
}

TEST_F(Runtimes, WriteToTheFirstOfAnOutputThatIsListedTwice) {
  load();
  Numbers second{9, 9};
  outputs.emplace_back(7, Tensor(y.info, second.data()));
  enqueue();
  EXPECT_THAT(y.numbers(), ElementsAre(-1, 2));
  EXPECT_THAT(second, ElementsAre(9, 9));
}

TEST_F(Runtimes, WriteOverAnInput) {
  load();
  Numbers both{1.5, -1.5, 0};
  runtime->EnqueueWorkload(id, {{7, {x.info, both.data()}}}, {{7, {y.info, both.data() + 1}}});
  EXPECT_THAT(both, ElementsAre(1.5, -1, 2));
}

TEST_F(Runtimes, ProfileEveryNetworkIfTheirOptionsSaySo) {
  IRuntime::CreationOptions options;
  options.m_ProfilingOptions.m_TimelineEnabled = true;
  EXPECT_THROW(IRuntime::Create(options), RuntimeException);
  options.m_ProfilingOptions.m_EnableProfiling = true;
  runtime = IRuntime::Create(options);
  load();
  EXPECT_TRUE(runtime->GetProfiler(id)->IsProfilingEnabled());
}

TEST_F(Runtimes, RefuseACycle) {
  IOutputSlot& result = floor->GetOutputSlot(0);
  floor->GetInputSlot(0).GetConnection()->Disconnect(floor->GetInputSlot(0));
  result.Connect(floor->GetInputSlot(0));
  EXPECT_THROW(optimize(), GraphValidationException);
}

TEST_F(Runtimes, RunOnImportedTensors) {
  load();
  const auto input_ids = runtime->ImportInputs(id, inputs, MemorySource::Malloc);
  const auto output_ids = runtime->ImportOutputs(id, outputs, MemorySource::Malloc);
  runtime->EnqueueWorkload(id, {}, {}, input_ids, output_ids);
  EXPECT_THAT(y.numbers(), ElementsAre(-1, 2));
  runtime->ClearImportedInputs(id, input_ids);
  EXPECT_THROW(runtime->EnqueueWorkload(id, {}, outputs, input_ids), InvalidArgumentException);
  EXPECT_THROW(runtime->ImportInputs(id, inputs, MemorySource::DmaBuf), UnimplementedException);
}

TEST_F(Runtimes, ProfileAndDraw) {
  std::ostringstream dot;
  optimize()->SerializeToDot(dot);
  EXPECT_THAT(dot.str(), testing::AllOf(HasSubstr("digraph"), HasSubstr("floor")));

  load();
  runtime->GetProfiler(id)->EnableProfiling(true);
  enqueue();
  std::ostringstream json;
  std::ostringstream table;
  runtime->GetProfiler(id)->Print(json);
  runtime->GetProfiler(id)->AnalyzeEventsAndWriteResults(table);
  EXPECT_THAT(json.str(), HasSubstr("\"CpuAcc_floor_#1\""));
  EXPECT_THAT(table.str(), HasSubstr("CpuAcc_floor"));
}

TEST_F(Runtimes, ShowEachLayersResultToTheDebugCallback) {
  load({false, true});
  std::map<LayerGuid, float> seen;
  runtime->RegisterDebugCallback(id, [&](LayerGuid guid, unsigned int, ITensorHandle* tensor) {
    EXPECT_EQ(tensor->GetShape(), TensorShape{2});
    seen[guid] = static_cast<const float*>(tensor->Map())[1];
  });
  enqueue();
  EXPECT_EQ(seen.size(), 3);
  EXPECT_EQ(seen[floor->GetGuid()], -2);
}

/// Writes a line for each layer: its type, name, binding, the shapes that it reads, and constants.
struct Listing : IStrategy {
  template <class Network>
  explicit Listing(const Network& network) {
    network.ExecuteStrategy(*this);
  }

  void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& descriptor,
                       const std::vector<ConstTensor>& constants, const char* name,
                       LayerBindingId id) override {
    EXPECT_EQ(&descriptor, &layer->GetParameters());
    text << GetLayerTypeAsCString(layer->GetType()) << ' ' << name << id;
    for (unsigned int slot = 0; slot < layer->GetNumInputSlots(); ++slot) {
      text << layer->GetInputSlot(slot).GetTensorInfo().GetShape();
    }
    for (const ConstTensor& constant : constants) {
      text << '=' << *static_cast<const float*>(constant.GetMemoryArea());
    }
    text << ", ";
  }
  void FinishStrategy() override { text << "end"; }

  std::ostringstream text;
};

TEST_F(Runtimes, ShowTheirLayersToAStrategy) {
  EXPECT_EQ(Listing(*network).text.str(),
            "Input 7, Floor floor0[2], ElementwiseUnary negate0[], Output 7[], end");
  EXPECT_EQ(Listing(*optimize()).text.str(),
            "Input 7, Floor floor0[2], ElementwiseUnary negate0[2], Output 7[2], end");
  const IConnectableLayer& negate =
      floor->GetOutputSlot(0).GetConnection(0)->GetOwningIConnectableLayer();
  EXPECT_TRUE(floor->GetParameters().IsNull());
  EXPECT_EQ(dynamic_cast<const ElementwiseUnaryDescriptor&>(negate.GetParameters()).m_Operation,
            UnaryOperation::Neg);

  const Array weights(floats({2, 1}), {3, 4});
  const auto add = [&](INetwork& to) { return to.AddFullyConnectedLayer({}, weights.tensor()); };
  EXPECT_EQ(Listing(*build(add, {x}, {floats({1})})).text.str(),
            "Input 0, Constant 0=3, FullyConnected 0[2][2,1], Output 0[1], end");

  const auto parser = armnnOnnxParser::IOnnxParser::Create();
  network = parser->CreateNetworkFromBinaryFile(ULNA_EXAMPLES "/digits/digits.onnx");
  EXPECT_EQ(Listing(*optimize()).text.str(),
            "Input image0, PreCompiled model0[1,1,28,28], Output probabilities0[1,10], end");
}

TEST_F(Runtimes, LetAnInputSlotHaveAShapeOfItsOwn) {
  floor->GetInputSlot(0).SetTensorInfo(floats({2, 1}));
  load();
  EXPECT_EQ(runtime->GetOutputTensorInfo(id, 7), floats({2, 1}));
}

class CountingAllocator : public ICustomAllocator {
 public:
  void* allocate(size_t size, size_t alignment) override {
    ++held;
    return std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
  }
  void free(void* memory) override {
    --held;
    std::free(memory);
  }
  MemorySource GetMemorySourceType() override { return MemorySource::Malloc; }

  int held = 0;
};

TEST_F(Runtimes, ParseOnnxAndUseTheAllocatorOfTheRuntimeThatLoads) {
  const auto parser = armnnOnnxParser::IOnnxParser::Create();
  network = parser->CreateNetworkFromBinaryFile(ULNA_EXAMPLES "/digits/digits.onnx");
  const BindingPointInfo image = parser->GetNetworkInputBindingInfo("image");
  const BindingPointInfo scores = parser->GetNetworkOutputBindingInfo("probabilities");
  EXPECT_EQ(image.second.GetShape(), (TensorShape{1, 1, 28, 28}));
  IOptimizedNetworkPtr optimized = optimize();

  const auto allocator = std::make_shared<CountingAllocator>();
  IRuntime::CreationOptions options;
  options.m_CustomAllocatorMap = {{"CpuAcc", allocator}};
  runtime = IRuntime::Create(options);
  runtime->LoadNetwork(id, std::move(optimized));
  const Array blank(image.second);
  Numbers result(10);
  runtime->EnqueueWorkload(id, {{image.first, blank.tensor()}},
                           {{scores.first, Tensor(scores.second, result.data())}});
  EXPECT_NEAR(std::reduce(result.begin(), result.end()), 1, 1e-5);
  EXPECT_EQ(allocator->held, 1);
  runtime->UnloadNetwork(id);
  EXPECT_EQ(allocator->held, 0);
  EXPECT_THROW(network->AddFloorLayer(), UnimplementedException);
}

TEST_F(Runtimes, GiveTheGpuTheMemoryOfItsAllocator) {
  const auto allocator = std::make_shared<CountingAllocator>();
  IRuntime::CreationOptions options;
  options.m_CustomAllocatorMap = {{"GpuAcc", allocator}};
  runtime = IRuntime::Create(options);
  runtime->LoadNetwork(id, Optimize(*network, {"GpuAcc"}, runtime->GetDeviceSpec()));
  enqueue();
  EXPECT_THAT(y.numbers(), ElementsAre(-1, 2));
  EXPECT_EQ(allocator->held, 1);
  runtime->UnloadNetwork(id);
  EXPECT_EQ(allocator->held, 0);
}

TEST_F(Runtimes, RefuseAnOutputWhoseBytesATensorInfoCannotCount) {
  const TensorInfo large = floats({1 << 15, 1 << 15});
  ASSERT_EQ(large.GetNumBytes(), 0);
  network = build([&](INetwork& n) { return n.AddBroadcastToLayer(large.GetShape()); },
                  {floats({1, 1})}, {large});
  EXPECT_THAT([&] { optimize(); }, testing::ThrowsMessage<LayerValidationException>(
                                       HasSubstr("too large for a TensorInfo")));
}

TEST(Utilities, IndexPermuteAndReshape) {
  using namespace armnnUtils;
  const TensorShape image = GetTensorShape(2, 3, 4, 5, DataLayout::NHWC);
  EXPECT_EQ(image, (TensorShape{2, 4, 5, 3}));
  EXPECT_EQ(DataLayoutIndexed(DataLayout::NHWC).GetIndex(image, 1, 2, 0, 1), 65);
  EXPECT_EQ(DataLayoutIndexed(DataLayout::NDHWC).GetChannelsIndex(), 4);
  EXPECT_EQ(DataLayoutIndexed(DataLayout::NCDHW).GetDepthIndex(), 2);
  EXPECT_EQ(ReduceDims(ExpandDimsToRank(ExpandDims({2, 3}, -1), 5), 2), (TensorShape{2, 3, 1}));

  const PermutationVector mappings{1, 2, 0};
  const Numbers numbers{0, 1, 2, 3, 4, 5};
  Numbers permuted(6);
  Permute(Permuted(TensorShape{1, 2, 3}, mappings), mappings, numbers.data(), permuted.data(), 4);
  EXPECT_THAT(permuted, ElementsAre(0, 3, 1, 4, 2, 5));

  const TensorInfo by_row({2, 2}, DataType::QSymmS8, Numbers{1, 0.5}, 0);
  EXPECT_EQ(ToFloatArray(std::vector<int8_t>{1, 2, -3, 4}, by_row)[2], -1.5);
}

TEST(Files, KeepTheAxisOfASplitter) {
  ViewsDescriptor whole(1, 1);
  whole.SetViewSize(0, 0, 2);
  whole.SetAxis(-1);
  const auto serializer = armnnSerializer::ISerializer::Create();
  serializer->Serialize(*build(LAYER(AddSplitterLayer(whole)), {floats({2})}, {floats({2})}));
  std::stringstream file;
  serializer->SaveSerializedToStream(file);

  struct : IStrategy {
    void ExecuteStrategy(const IConnectableLayer*, const BaseDescriptor& descriptor,
                         const std::vector<ConstTensor>&, const char*, LayerBindingId) override {
      if (const auto* views = dynamic_cast<const ViewsDescriptor*>(&descriptor)) {
        axis = views->GetAxis();
      }
    }
    int axis = 0;
  } found;
  armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(file)->ExecuteStrategy(found);
  EXPECT_EQ(found.axis, -1);
}

TEST(Parsers, ThrowArmNnsExceptions) {
  const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
  EXPECT_THROW(parser->CreateNetworkFromBinaryFile("absent.tflite"), FileNotFoundException);
  EXPECT_THROW(parser->CreateNetworkFromBinary({1, 2, 3}), ParseException);
  EXPECT_THROW(parser->GetSubgraphInputTensorNames(0), ParseException);
}

TEST(QuantizationHelpers, RoundAwayFromZeroAndSaturate) {
  EXPECT_EQ(Quantize<int8_t>(-1.25F, 0.5F, 1), -2);
  EXPECT_EQ(Quantize<uint8_t>(1000, 0.5F, 1), 255);
  EXPECT_EQ(Dequantize<uint8_t>(0, 0.5F, 3), -1.5F);
}

}  // namespace
}  // namespace one_layer

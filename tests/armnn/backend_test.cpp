#include <gmock/gmock.h>

#include <armnn/BackendRegistry.hpp>
#include <sstream>

#include "scripted_backend.hpp"

namespace one_layer {
namespace {

class HostedBackends : public testing::Test {
 protected:
  /// a, a Maximum that is Ulna's, and b, on quantised bytes. a and b are Reshapes.
  HostedBackends() {
    BackendRegistryInstance().Register("First",
                                       [&] { return std::make_unique<Scripted>("First", first); });
    BackendRegistryInstance().Register(
        "Second", [&] { return std::make_unique<Scripted>("Second", second); });
    IConnectableLayer* last = nullptr;
    for (IConnectableLayer* layer :
         {network->AddInputLayer(0), network->AddReshapeLayer(TensorShape{2}, "a"),
          network->AddMaximumLayer("max"), network->AddReshapeLayer(TensorShape{2}, "b"),
          network->AddOutputLayer(0)}) {
      for (unsigned int slot = 0; slot < layer->GetNumInputSlots(); ++slot) {
        last->GetOutputSlot(0).SetTensorInfo(bytes);
        last->GetOutputSlot(0).Connect(layer->GetInputSlot(slot));
      }
      last = layer;
    }
  }
  ~HostedBackends() override {
    BackendRegistryInstance().Deregister("First");
    BackendRegistryInstance().Deregister("Second");
  }

  Numbers result() {
    const IRuntimePtr runtime = IRuntime::Create({});
    NetworkId id = 0;
    std::string error;
    IOptimizedNetworkPtr optimized =
        Optimize(*network, preferences, runtime->GetDeviceSpec(), options, messages);
    if (runtime->LoadNetwork(id, std::move(optimized), error) != Status::Success) {
      throw RuntimeException(error);
    }
    runtime->EnqueueWorkload(id, {{0, x.tensor()}}, {{0, Tensor(bytes, y.bytes.data())}});
    runtime->GetProfiler(id)->AnalyzeEventsAndWriteResults(profile);
    return y.numbers();
  }

  const TensorInfo bytes{{2}, DataType::QAsymmU8, 0.1F, 7};
  INetworkPtr network = INetwork::Create();
  Array x{bytes, {3, 200}};
  Array y{bytes};
  std::vector<BackendId> preferences{"First", "Second"};
  OptimizerOptionsOpaque options;
  std::ostringstream profile;
  Script first;
  Script second;
  std::vector<std::string> messages;
};

TEST_F(HostedBackends, RunTheirLayersAmongUlnas) {
  options.SetProfilingEnabled(true);
  EXPECT_THAT(IRuntime::Create({})->GetDeviceSpec().GetSupportedBackends(),
              testing::IsSupersetOf({BackendId("First"), BackendId("Second")}));
  EXPECT_EQ(result(), (Numbers{5, 202}));
  EXPECT_THAT(first.events,
              testing::ElementsAre("load", "acquire", "a", "b", "ran", "release", "unloaded"));
  EXPECT_THAT(second.events, testing::ElementsAre("load", "ran", "unloaded"));
  EXPECT_THAT(profile.str(), testing::HasSubstr("First_a"));
  EXPECT_THAT(messages.at(0), testing::HasSubstr("'max' does not run on First"));
  EXPECT_EQ(messages.size(), 2);
}

TEST_F(HostedBackends, LeaveWhatFailsToTheNextAndDropWhatIsDeleted) {
  first.optimize = [](const SubgraphView& subgraph, OptimizationViews& views) {
    const bool is_a = (*subgraph.begin())->GetName() == std::string("a");
    is_a ? views.AddFailedSubgraph(SubgraphView(subgraph))
         : views.AddDeletedSubgraph(SubgraphView(subgraph));
  };
  EXPECT_EQ(result(), (Numbers{4, 201}));
  EXPECT_THAT(second.events, testing::Contains("a"));
}

TEST_F(HostedBackends, GetWhatUlnasOwnLeave) {
  preferences = {"CpuAcc", "First"};
  EXPECT_EQ(result(), (Numbers{3, 200}));

  // CpuAcc has no kernel for a power of integers.
  first.takes = {LayerType::ElementwiseBinary, LayerType::Floor};
  const TensorInfo counts = ints({2});
  const AddLayer power = [](INetwork& n) {
    return n.AddElementwiseBinaryLayer(BinaryOperation::Power, "power");
  };
  network = build(power, {counts, counts}, {counts});
  std::vector<std::string> offered;
  first.optimize = [&](const SubgraphView& subgraph, OptimizationViews& views) {
    offered.emplace_back((*subgraph.begin())->GetName());
    views.AddUntouchedSubgraph(SubgraphView(subgraph));
  };
  const IRuntimePtr runtime = IRuntime::Create({});
  Optimize(*network, {"CpuRef", "First"}, runtime->GetDeviceSpec());
  EXPECT_THAT(offered, testing::IsEmpty());
  Optimize(*network, preferences, runtime->GetDeviceSpec());
  EXPECT_THAT(offered, testing::ElementsAre("power"));
}

TEST_F(HostedBackends, MayWantAllOrNothing) {
  first.is_all_or_nothing = true;
  EXPECT_EQ(result(), (Numbers{5, 202}));
  EXPECT_THAT(first.events, testing::Not(testing::Contains("a")));
  EXPECT_THAT(second.events, testing::Contains("a"));
}

TEST_F(HostedBackends, WorkInTheCallersMemoryIfAskedAndAble) {
  first.takes.insert(LayerType::Maximum);
  options.SetExportEnabled(true);
  EXPECT_EQ(result(), (Numbers{6, 203}));
  EXPECT_EQ(first.output, y.bytes.data());

  network = build([](INetwork& n) { return n.AddReshapeLayer(TensorShape{2}); }, {x}, {bytes});
  options.SetImportEnabled(true);
  EXPECT_EQ(result(), (Numbers{4, 201}));
  EXPECT_EQ(first.input, x.bytes.data());
  first.imports = false;
  EXPECT_EQ(result(), (Numbers{4, 201}));
  EXPECT_NE(first.input, x.bytes.data());
}

TEST_F(HostedBackends, SplitAndJoinBySubTensors) {
  first.takes = {LayerType::Splitter, LayerType::Reshape, LayerType::Concat};
  TensorInfo half = bytes;
  half.SetShape({1});
  ViewsDescriptor halves(2, 1);
  halves.SetViewOriginCoord(1, 0, 1);
  halves.SetViewSize(0, 0, 1);
  halves.SetViewSize(1, 0, 1);
  network = INetwork::Create();
  IConnectableLayer* split = network->AddSplitterLayer(halves);
  IConnectableLayer* join = network->AddConcatLayer(halves.GetOrigins());
  const auto connect = [](IOutputSlot& from, const TensorInfo& info, IInputSlot& to) {
    from.SetTensorInfo(info);
    from.Connect(to);
  };
  connect(network->AddInputLayer(0)->GetOutputSlot(0), bytes, split->GetInputSlot(0));
  for (const unsigned int i : {0, 1}) {
    IConnectableLayer* between = network->AddReshapeLayer(half.GetShape());
    connect(split->GetOutputSlot(i), half, between->GetInputSlot(0));
    connect(between->GetOutputSlot(0), half, join->GetInputSlot(1 - i));
  }
  connect(join->GetOutputSlot(0), bytes, network->AddOutputLayer(0)->GetInputSlot(0));
  EXPECT_EQ(result(), (Numbers{201, 4}));
}

TEST_F(HostedBackends, MayDeleteAReshape) {
  const TensorInfo column({2, 1}, DataType::QAsymmU8, 0.1F, 7);
  network =
      build([&](INetwork& n) { return n.AddReshapeLayer(TensorShape{2}); }, {column}, {bytes});
  first.optimize = [](const SubgraphView& subgraph, OptimizationViews& views) {
    views.AddDeletedSubgraph(SubgraphView(subgraph));
  };
  EXPECT_EQ(result(), (Numbers{3, 200}));
}

TEST_F(HostedBackends, FailTheRunByName) {
  first.throws = true;
  EXPECT_THAT([&] { result(); }, testing::ThrowsMessage<RuntimeException>(
                                     testing::HasSubstr("the workload 'a': it is broken")));
  EXPECT_THAT(first.events, testing::Contains("release"));
}

TEST_F(HostedBackends, MayUseOnlyTheirOwnLayersAndSlots) {
  const INetworkPtr other = INetwork::Create();
  first.optimize = [&](const SubgraphView& subgraph, OptimizationViews& views) {
    views.AddSubstitution({subgraph, other->AddFloorLayer()});
  };
  EXPECT_THROW(result(), GraphValidationException);
  first.optimize = [](const SubgraphView& subgraph, OptimizationViews& views) {
    views.AddSubstitution(
        {subgraph, SubgraphView({views.GetINetwork()->AddFloorLayer()}, {nullptr}, {nullptr})});
  };
  EXPECT_THROW(result(), GraphValidationException);
}

TEST_F(HostedBackends, MustCoverTheirLayersAndKeepTheirShapes) {
  first.optimize = [](const SubgraphView&, OptimizationViews&) {};
  EXPECT_THROW(result(), GraphValidationException);
  first.optimize = [](const SubgraphView& subgraph, OptimizationViews& views) {
    IConnectableLayer* compiled = views.GetINetwork()->AddPrecompiledLayer({}, nullptr, {});
    compiled->GetOutputSlot(0).SetTensorInfo(floats({2}));
    views.AddSubstitution({subgraph, compiled});
  };
  EXPECT_THROW(result(), GraphValidationException);
}

TEST_F(HostedBackends, GetTheMemoryThatTheyState) {
  first.needs = {{0, 100'000, 4096}};
  EXPECT_EQ(result(), (Numbers{5, 202}));
  first.imports = false;
  EXPECT_THAT([&] { result(); },
              testing::ThrowsMessage<RuntimeException>(testing::HasSubstr("states a MemoryInfo")));
  first.imports = true;
  first.needs = {{0, 8, 3}};
  EXPECT_THROW(result(), RuntimeException);
}

TEST(PreCompiledQueues, NeedTheirObjectAndTheirTensors) {
  ScopedTensorHandle handle(floats({2}));
  const WorkloadInfo info{{floats({2})}, {floats({2})}, ""};
  PreCompiledQueueDescriptor queue;
  queue.m_Inputs = queue.m_Outputs = {&handle};
  EXPECT_THROW(queue.Validate(info), InvalidArgumentException);
  queue.m_PreCompiledObject = &handle;
  queue.Validate(info);
  EXPECT_THROW(queue.Validate({{floats({3})}, {floats({2})}, ""}), InvalidArgumentException);
  queue.m_Parameters.m_NumInputSlots = 2;
  EXPECT_THROW(queue.Validate(info), InvalidArgumentException);
}

}  // namespace
}  // namespace one_layer

#include <gmock/gmock.h>

#include <armnn/BackendRegistry.hpp>
#include <armnn/backends/IBackendInternal.hpp>

#include "one_layer.hpp"

namespace one_layer {
namespace {

/// What a test has its backend do.
struct Script {
  std::function<void(const SubgraphView&, OptimizationViews&)> optimize;
  std::vector<MemoryInfo> needs;
  std::vector<std::string> events;
};

/// Whatever its layer, it adds one to each stored byte.
class Increment : public BaseWorkload<QueueDescriptor> {
 public:
  Increment(const QueueDescriptor& queue, const WorkloadInfo& info, Script& script)
      : BaseWorkload(queue, info), script_(script) {}

  void Execute() const override {
    const auto* x = static_cast<const uint8_t*>(m_Data.m_Inputs[0]->Map());
    auto* y = static_cast<uint8_t*>(m_Data.m_Outputs[0]->Map());
    for (const MemoryInfo& need : script_.needs) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(y) % need.m_Alignment, 0);
      std::fill_n(y, need.m_Size, 0xff);
    }
    std::transform(x, x + 2, y, [](uint8_t stored) { return stored + 1; });
    script_.events.push_back(m_Name);
  }
  Optional<MemoryRequirements> GetMemoryRequirements() override {
    return MemoryRequirements{script_.needs};
  }

 private:
  Script& script_;
};

/// It takes Reshape layers.
class Scripted : public IBackendInternal, public IWorkloadFactory, public ILayerSupport {
 public:
  Scripted(BackendId id, Script& script) : id_(std::move(id)), script_(script) {}

  const BackendId& GetId() const override { return id_; }
  const BackendId& GetBackendId() const override { return id_; }
  ILayerSupportSharedPtr GetLayerSupport() const override {
    return std::make_shared<Scripted>(id_, script_);
  }
  IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr&) const override {
    return std::make_unique<Scripted>(id_, script_);
  }
  bool IsLayerSupported(const LayerType& type, const std::vector<TensorInfo>&,
                        const BaseDescriptor&, const Optional<LstmInputParamsInfo>&,
                        const Optional<QuantizedLstmInputParamsInfo>&,
                        Optional<std::string&>) const override {
    return type == LayerType::Reshape;
  }
  OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const override {
    if (!script_.optimize) {
      return IBackendInternal::OptimizeSubgraphView(subgraph);
    }
    OptimizationViews views;
    script_.optimize(subgraph, views);
    return views;
  }
  std::unique_ptr<IWorkload> CreateWorkload(LayerType, const QueueDescriptor& queue,
                                            const WorkloadInfo& info) const override {
    return std::make_unique<Increment>(queue, info, script_);
  }
  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool) const override {
    return std::make_unique<ScopedTensorHandle>(info);
  }
  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo&, DataLayout,
                                                    bool) const override {
    return nullptr;
  }
  bool SupportsSubTensors() const override { return false; }
  std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle&, const TensorShape&,
                                                       const unsigned int*) const override {
    return nullptr;
  }

  IBackendContextPtr CreateBackendContext(const IRuntime::CreationOptions& options) const override {
    return std::make_unique<Context>(options, script_.events);
  }

 private:
  struct Context : IBackendContext {
    Context(const IRuntime::CreationOptions& options, std::vector<std::string>& events)
        : IBackendContext(options), events(events) {}
    bool BeforeLoadNetwork(NetworkId) override { return note("load"); }
    bool AfterLoadNetwork(NetworkId) override { return true; }
    bool AfterEnqueueWorkload(NetworkId) override { return note("ran"); }
    bool BeforeUnloadNetwork(NetworkId) override { return true; }
    bool AfterUnloadNetwork(NetworkId) override { return note("unloaded"); }
    bool note(const char* event) { return !events.emplace_back(event).empty(); }

    std::vector<std::string>& events;
  };

  BackendId id_;
  Script& script_;
};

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
        Optimize(*network, {"First", "Second"}, runtime->GetDeviceSpec(), {}, messages);
    if (runtime->LoadNetwork(id, std::move(optimized), error) != Status::Success) {
      throw RuntimeException(error);
    }
    Array x(bytes, {3, 200});
    runtime->EnqueueWorkload(id, {{0, x.tensor()}}, {{0, Tensor(bytes, x.bytes.data())}});
    return x.numbers();
  }

  const TensorInfo bytes{{2}, DataType::QAsymmU8, 0.1F, 7};
  INetworkPtr network = INetwork::Create();
  Script first;
  Script second;
  std::vector<std::string> messages;
};

TEST_F(HostedBackends, RunTheirLayersAmongUlnas) {
  EXPECT_EQ(result(), (Numbers{5, 202}));
  EXPECT_THAT(first.events, testing::ElementsAre("load", "a", "b", "ran", "unloaded"));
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

#pragma once

// A backend for Arm NN that does what a test tells it to, on tensors of bytes.

#include <gtest/gtest.h>

#include <armnn/backends/IBackendInternal.hpp>
#include <set>

#include "one_layer.hpp"

namespace one_layer {

/// What a test has its backend do.
struct Script {
  std::function<void(const SubgraphView&, OptimizationViews&)> optimize;
  std::vector<MemoryInfo> needs;
  std::set<LayerType> takes{LayerType::Reshape};
  bool is_all_or_nothing = false;
  bool imports = true;
  bool throws = false;
  /// Where the last workload has read and written.
  const void* input = nullptr;
  const void* output = nullptr;
  std::vector<std::string> events;
};

class Memory : public IMemoryManager {
 public:
  explicit Memory(Script& script) : script_(script) {}
  void Acquire() override { script_.events.emplace_back("acquire"); }
  void Release() override { script_.events.emplace_back("release"); }

 private:
  Script& script_;
};

/// A run of bytes, which may be a part of another.
class Bytes : public ScopedTensorHandle {
 public:
  Bytes(const TensorInfo& info, Script& script, ITensorHandle* parent = nullptr, size_t start = 0)
      : ScopedTensorHandle(info), script_(script), parent_(parent), start_(start) {}

  void Manage() override { EXPECT_TRUE(parent_ == nullptr && !std::exchange(is_managed_, true)); }
  ITensorHandle* GetParent() const override { return parent_; }
  const void* Map(bool) const override {
    return parent_ != nullptr ? static_cast<char*>(parent_->Map()) + start_
                              : ScopedTensorHandle::Map();
  }
  MemorySourceFlags GetImportFlags() const override {
    return script_.imports ? ScopedTensorHandle::GetImportFlags() : 0;
  }

 private:
  Script& script_;
  ITensorHandle* parent_;
  size_t start_;
  bool is_managed_ = false;
};

/// For a Concat or a Splitter, whose sub-tensors leave nothing to do.
class Nothing : public BaseWorkload<QueueDescriptor> {
 public:
  using BaseWorkload::BaseWorkload;
  void Execute() const override {}
};

/// Whatever its layer, it adds one to each stored byte.
class Increment : public BaseWorkload<QueueDescriptor> {
 public:
  Increment(const QueueDescriptor& queue, const WorkloadInfo& info, Script& script)
      : BaseWorkload(queue, info), script_(script) {}

  void Execute() const override {
    const auto* x = static_cast<const uint8_t*>(m_Data.m_Inputs[0]->Map());
    auto* y = static_cast<uint8_t*>(m_Data.m_Outputs[0]->Map());
    if (script_.throws) {
      throw std::logic_error("it is broken");
    }
    script_.input = x;
    script_.output = y;
    for (const MemoryInfo& need : script_.needs) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(y) % need.m_Alignment, 0);
      std::fill_n(y, need.m_Size, 0xff);
    }
    std::transform(x, x + m_Data.m_Outputs[0]->GetShape().GetNumElements(), y,
                   [](uint8_t stored) { return stored + 1; });
    script_.events.push_back(m_Name);
  }
  Optional<MemoryRequirements> GetMemoryRequirements() override {
    return MemoryRequirements{script_.needs};
  }

 private:
  Script& script_;
};

class Scripted : public IBackendInternal, public IWorkloadFactory, public ILayerSupport {
 public:
  Scripted(BackendId id, Script& script) : id_(std::move(id)), script_(script) {}

  const BackendId& GetId() const override { return id_; }
  const BackendId& GetBackendId() const override { return id_; }
  ILayerSupportSharedPtr GetLayerSupport() const override {
    return std::make_shared<Scripted>(id_, script_);
  }
  BackendCapabilities GetCapabilities() const override {
    return BackendCapabilities(id_, {{"AllOrNothing", script_.is_all_or_nothing}});
  }
  IMemoryManagerUniquePtr CreateMemoryManager() const override {
    return std::make_unique<Memory>(script_);
  }
  IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr&) const override {
    return std::make_unique<Scripted>(id_, script_);
  }
  bool IsLayerSupported(const LayerType& type, const std::vector<TensorInfo>&,
                        const BaseDescriptor&, const Optional<LstmInputParamsInfo>&,
                        const Optional<QuantizedLstmInputParamsInfo>&,
                        Optional<std::string&>) const override {
    return script_.takes.contains(type);
  }
  OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const override {
    if (!script_.optimize) {
      return IBackendInternal::OptimizeSubgraphView(subgraph);
    }
    OptimizationViews views;
    script_.optimize(subgraph, views);
    return views;
  }
  std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& queue,
                                            const WorkloadInfo& info) const override {
    if (type == LayerType::Concat || type == LayerType::Splitter) {
      return std::make_unique<Nothing>(queue, info);
    }
    return std::make_unique<Increment>(queue, info, script_);
  }
  std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool) const override {
    return std::make_unique<Bytes>(info, script_);
  }
  bool SupportsSubTensors() const override { return true; }
  std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent,
                                                       const TensorShape& shape,
                                                       const unsigned int* origin) const override {
    return std::make_unique<Bytes>(TensorInfo(shape, DataType::QAsymmU8), script_, &parent,
                                   *origin);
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

}  // namespace one_layer

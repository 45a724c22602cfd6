#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <armnn/backends/IBackendContext.hpp>
#include <armnn/backends/ILayerSupport.hpp>
#include <armnn/backends/OptimizationViews.hpp>
#include <armnn/backends/WorkloadFactory.hpp>
#include <backendsCommon/TensorHandleFactoryRegistry.hpp>

namespace armnn {

struct BackendVersion {
  constexpr BackendVersion(uint32_t major = 0, uint32_t minor = 0)
      : m_Major(major), m_Minor(minor) {}

  uint32_t m_Major;
  uint32_t m_Minor;
};

using BackendCapabilities = BackendOptions;

/// A backend. One is made for each runtime, and one for each network that prefers it.
class IBackendInternal {
 public:
  using IBackendContextPtr = std::unique_ptr<IBackendContext>;
  using ILayerSupportSharedPtr = std::shared_ptr<ILayerSupport>;
  using IMemoryManagerSharedPtr = std::shared_ptr<IMemoryManager>;
  using IMemoryManagerUniquePtr = std::unique_ptr<IMemoryManager>;
  using IWorkloadFactoryPtr = std::unique_ptr<IWorkloadFactory>;

  virtual ~IBackendInternal() = default;

  static constexpr BackendVersion GetApiVersion() { return {1, 0}; }
  virtual const BackendId& GetId() const = 0;
  /// Without "NonConstWeights", it is offered only products whose weights are constant. With
  /// "AllOrNothing", it gets no layer if it refuses one.
  virtual BackendCapabilities GetCapabilities() const { return {GetId()}; }
  virtual IBackendContextPtr CreateBackendContext(const IRuntime::CreationOptions&) const {
    return nullptr;
  }

  // For Optimize. Here and below, Ulna calls the form with the most arguments.
  virtual ILayerSupportSharedPtr GetLayerSupport() const = 0;
  virtual ILayerSupportSharedPtr GetLayerSupport(const ModelOptions&) const {
    return GetLayerSupport();
  }
  virtual OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph) const {
    OptimizationViews views;
    views.AddUntouchedSubgraph(SubgraphView(subgraph));
    return views;
  }
  virtual OptimizationViews OptimizeSubgraphView(const SubgraphView& subgraph,
                                                 const ModelOptions&) const {
    return OptimizeSubgraphView(subgraph);
  }

  // For LoadNetwork, where the workload factory makes the tensors.
  virtual IMemoryManagerUniquePtr CreateMemoryManager() const { return nullptr; }
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(
      const IMemoryManagerSharedPtr& manager = nullptr) const = 0;
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& manager,
                                                    const ModelOptions&) const {
    return CreateWorkloadFactory(manager);
  }

  // For LoadNetwork, where these factories do.
  virtual std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const {
    return {};
  }
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry&) const {
    return nullptr;
  }
  virtual IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry,
                                                    const ModelOptions&) const {
    return CreateWorkloadFactory(registry);
  }
  /// Only if making the workload factory has not registered it.
  virtual void RegisterTensorHandleFactories(TensorHandleFactoryRegistry&) {}

  using IBackendProfilingContextPtr = std::shared_ptr<void>;
  using IBackendProfilingPtr = std::shared_ptr<void>;
  /// A runtime keeps what this gives. There is no external profiling, so the service is null.
  virtual IBackendProfilingContextPtr CreateBackendProfilingContext(
      const IRuntime::CreationOptions&, IBackendProfilingPtr&) {
    return nullptr;
  }
};

using IBackendInternalUniquePtr = std::unique_ptr<IBackendInternal>;

}  // namespace armnn

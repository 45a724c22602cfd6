#pragma once

#include <armnn/backends/IBackendInternal.hpp>
#include <map>

#include "layer_graph.hpp"

namespace ulna::compat {

/// What a backend has for one network.
struct HostedDevice {
  /// Makes the factories.
  void start(const armnn::ModelOptions& options);
  std::unique_ptr<armnn::ITensorHandle> make_handle(const armnn::TensorInfo& info,
                                                    bool is_managed) const;

  std::unique_ptr<armnn::IBackendInternal> backend;
  armnn::TensorHandleFactoryRegistry registry{};
  std::unique_ptr<armnn::IWorkloadFactory> workloads{};
  /// Null if the workload factory makes the tensors.
  const armnn::ITensorHandleFactory* tensors = nullptr;
};

/// A group of layers that a hosted backend runs, which is one custom operator to Ulna. Its inputs
/// are copied into the backend's tensors, and its outputs out of them.
class HostedPart {
 public:
  /// Moves the group out of `layers`, and leaves one layer in its place, which calls the operator.
  HostedPart(Layers& layers, const std::vector<Layer*>& group, const std::string& op,
             const HostedDevice& device);
  HostedPart(const HostedPart&) = delete;
  HostedPart& operator=(const HostedPart&) = delete;

  /// It refers to this, and can run once this is loaded.
  CustomOperator as_operator();

  bool is_on(const HostedDevice& device) const { return &device == &device_; }

  /// Makes the tensors and workloads, and tells the backend each tensor's lifetime.
  void load();
  /// Whether that has added to what the operator asks of the planner.
  bool needs_planned_memory() const { return !planned_.empty(); }

  /// That of the layer in its place.
  const std::string name;

 private:
  /// A tensor for which its workload has stated a MemoryInfo.
  struct Planned {
    size_t size;
    size_t alignment;
  };

  void make_workload(const Layer& layer);
  bool plan_requirements(const Layer& layer, armnn::IWorkload& workload);
  void tell_lifetimes() const;
  void run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) const;

  const HostedDevice& device_;
  /// In order, and first an Input layer for each of `inputs_`.
  Layers layers_;
  std::vector<const OutputSlot*> inputs_;
  std::vector<const OutputSlot*> outputs_;
  std::map<const OutputSlot*, std::unique_ptr<armnn::ITensorHandle>> handles_;
  std::map<const OutputSlot*, Planned> planned_;
  std::vector<std::unique_ptr<armnn::IWorkload>> constant_workloads_;
  std::vector<std::unique_ptr<armnn::IWorkload>> workloads_;
};

}  // namespace ulna::compat

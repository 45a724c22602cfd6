#pragma once

#include <exception>
#include <map>

#include "hosted_tensors.hpp"

namespace ulna::compat {

/// A group of layers that a hosted backend runs, which is one custom operator to Ulna. Its inputs
/// are copied into the backend's tensors and its outputs out of them, unless those import them.
class HostedPart {
 public:
  /// Moves the group out of `layers`, and leaves one layer in its place, which calls the operator.
  HostedPart(Layers& layers, const std::vector<Layer*>& group, const std::string& op,
             const HostedDevice& device);
  HostedPart(const HostedPart&) = delete;
  HostedPart& operator=(const HostedPart&) = delete;

  /// It refers to this, and can run once this is loaded.
  CustomOperator as_operator();
  /// Throws what that has thrown, if anything. The engine would pass on only the message.
  void rethrow_failure();

  /// Makes the tensors and workloads, and tells the backend each tensor's lifetime.
  void load();
  /// Whether that has added to what the operator asks of the planner.
  bool needs_planned_memory() const { return !planned_.empty(); }

  /// That of the layer in its place.
  const std::string name;
  const HostedDevice& device;

 private:
  /// A tensor for which its workload has stated a MemoryInfo.
  struct Planned {
    size_t size;
    size_t alignment;
  };

  void make_tensors();
  void make_workloads();
  void plan_requirements(const Layer& layer, armnn::IWorkload& workload);
  void import_planned(const MutableTensorView& block) const;
  void run(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) const;

  /// In order, and first an Input layer for each of `inputs_`.
  Layers layers_;
  std::vector<const OutputSlot*> inputs_;
  std::vector<const OutputSlot*> outputs_;
  std::map<const OutputSlot*, Planned> planned_;
  std::optional<HostedTensors> tensors_;
  std::vector<std::pair<const Layer*, std::unique_ptr<armnn::IWorkload>>> workloads_;
  std::exception_ptr failure_;
};

}  // namespace ulna::compat

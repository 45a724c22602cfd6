#pragma once

#include <utility>
#include <vector>

#include "memory/device_memory.hpp"
#include "planner/plan.hpp"

namespace ulna {

/// The caller's device tensors during a run. For a plan and tensors on the host, it does nothing.
class DeviceRun {
 public:
  /// Forgets the tensors of the plan before.
  void start(const Plan& plan, size_t input_count) {
    late_outputs_.clear();
    if (!plan.device_arenas().empty()) {
      memory_.inputs.assign(input_count, nullptr);
      memory_.outputs.assign(plan.output_types().size(), nullptr);
    }
  }

  /// Makes the tensor an input of the plan, unless the plan needs that one in host memory.
  bool use_in_place(const Plan& plan, size_t input, DeviceMemory& tensor);

  /// Makes the tensor an output. Gives the host address that the plan is to have for it.
  void* receive(const Plan& plan, size_t output, DeviceMemory& tensor);

  /// Uploads the outputs that the plan has had to write to host memory.
  void deliver() {
    for (const auto& [tensor, elements] : late_outputs_) {
      tensor->write(elements.data());
    }
    late_outputs_.clear();
  }

  PlanDevices* memory() { return &memory_; }

 private:
  PlanDevices memory_;
  std::vector<std::pair<DeviceMemory*, Tensor>> late_outputs_;
};

}  // namespace ulna

#include "runtime/device_run.hpp"

namespace ulna {

void DeviceRun::acquire(const Plan& plan) {
  memory_.arenas.clear();
  for (const auto& [backend, need] : plan.device_arenas()) {
    std::unique_ptr<MemoryManager>& manager = managers_[backend];
    if (!manager) {
      manager = backend->create_memory_manager();
    }
    manager->reserve(need.size, need.alignment);
    memory_.arenas.push_back(manager->acquire());
  }
}

void DeviceRun::release() {
  for (const auto& [backend, manager] : managers_) {
    if (manager) {
      manager->release();
    }
  }
}

bool DeviceRun::use_in_place(const Plan& plan, size_t input, DeviceMemory& tensor) {
  if (plan.input_device(input) != tensor.device()) {
    return false;
  }
  memory_.inputs[input] = &tensor;
  return true;
}

void* DeviceRun::receive(const Plan& plan, size_t output, DeviceMemory& tensor) {
  if (plan.output_device(output) == tensor.device()) {
    memory_.outputs[output] = &tensor;
    return &tensor;
  }
  const TensorType& type = plan.output_types()[output];
  return late_outputs_.emplace_back(&tensor, Tensor(type.dtype, type.shape)).second.data();
}

}  // namespace ulna

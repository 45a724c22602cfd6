#include "runtime/device_run.hpp"

namespace ulna {

bool DeviceRun::use_in_place(const Plan& plan, size_t input, DeviceMemory& tensor) {
  if (plan.input_edge(input).device != tensor.device()) {
    return false;
  }
  memory_.inputs[input] = &tensor;
  return true;
}

void* DeviceRun::receive(const Plan& plan, size_t output, DeviceMemory& tensor) {
  if (plan.output_edge(output).device == tensor.device()) {
    memory_.outputs[output] = &tensor;
    return &tensor;
  }
  const TensorType& type = plan.output_types()[output];
  return late_outputs_.emplace_back(&tensor, Tensor(type.dtype, type.shape)).second.data();
}

}  // namespace ulna

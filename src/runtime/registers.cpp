#include "runtime/registers.hpp"

namespace ulna {

std::vector<Argument> as_arguments(std::span<const Register> registers) {
  std::vector<Argument> arguments;
  for (const Register& item : registers) {
    arguments.push_back({type_of(item.view), item.constant});
  }
  return arguments;
}

void bring_to_host(Register& item) {
  Tensor copy(item.view.dtype, item.view.shape);
  item.device->read(copy.data());
  item = Register(copy);
}

}  // namespace ulna

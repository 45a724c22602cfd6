#include "ops/custom.hpp"

#include "base/error.hpp"

namespace ulna::op {
namespace {

template <class T>
std::vector<T> with_stand_ins(Operands<T> operands) {
  std::vector<T> all(operands.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (operands.has(i)) {
      all[i] = operands[i];
    } else {
      all[i].shape = {0};
    }
  }
  return all;
}

template <class Function>
auto call_application(const Function& function) {
  try {
    return function();
  } catch (const std::exception& error) {
    fail(ErrorKind::invalid_model, "the custom operator failed: {}", error.what());
  }
}

}  // namespace

OutputTypes Custom::infer(InputTypes in) const {
  const std::vector<TensorType> types = call_application(
      [&] { return instance->functions.infer(with_stand_ins(in), instance->attributes); });
  require(!types.empty(), "the custom operator gives no result");
  return {types.begin(), types.end()};
}

void Custom::evaluate(Inputs in, Outputs out) const {
  call_application([&] { instance->functions.run(with_stand_ins(in), out, instance->attributes); });
}

}  // namespace ulna::op

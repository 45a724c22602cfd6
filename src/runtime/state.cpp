#include "runtime/state.hpp"

namespace ulna {

void State::reset(const std::vector<Constant>& initial_values) {
  types_.assign(initial_values.size(), std::nullopt);
  current_.assign(initial_values.size(), Tensor());
  next_.resize(initial_values.size());
  for (size_t i = 0; i < initial_values.size(); ++i) {
    if (initial_values[i]) {
      current_[i] = copy_of(initial_values[i].read());
      types_[i] = initial_values[i].type();
    }
  }
}

void* State::prepare(int index, const TensorType& type) {
  Tensor& next = next_[index];
  if (next.data() == nullptr || type_of(next) != type) {
    next = Tensor(type.dtype, type.shape);
  }
  return next.data();
}

void State::commit(int index) {
  std::swap(current_[index], next_[index]);
  types_[index] = type_of(current_[index]);
}

void State::add_types_to(Hash& key) const {
  for (const std::optional<TensorType>& type : types_) {
    key.add(type ? Hash().add(*type) : Hash());
  }
}

}  // namespace ulna

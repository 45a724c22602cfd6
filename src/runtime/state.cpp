#include "runtime/state.hpp"

#include <algorithm>
#include <utility>

namespace ulna {

void State::reset(const std::vector<Constant>& initial_values) {
  // The new values are made aside, in the room of the spare buffers, so that running out of memory
  // leaves the state as it was.
  std::fill(next_.begin(), next_.end(), Tensor());
  State fresh;
  for (const Constant& initial : initial_values) {
    fresh.types_.push_back(initial ? std::optional(initial.type()) : std::nullopt);
    fresh.current_.push_back(initial ? copy_of(initial.read()) : Tensor());
  }
  fresh.next_.resize(initial_values.size());
  *this = std::move(fresh);
}

int64_t State::bytes() const {
  size_t bytes = 0;
  for (size_t i = 0; i < current_.size(); ++i) {
    bytes += current_[i].byte_size() + next_[i].byte_size();
  }
  return static_cast<int64_t>(bytes);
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

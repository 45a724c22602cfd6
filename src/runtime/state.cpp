#include "runtime/state.hpp"

#include <algorithm>
#include <utility>

namespace ulna {
namespace {

int64_t bytes_in(const Tensor& tensor) {
  return tensor.data() != nullptr ? static_cast<int64_t>(tensor.byte_size()) : 0;
}

}  // namespace

State::State(const Program& program) : program_(program), keys_(program.generators.size()) {}

void State::reset() {
  std::copy(program_.generators.begin(), program_.generators.end(), keys_.begin());
  if (program_.states.empty()) {
    return;
  }
  // The new values are made aside, in the room of the spare buffers, so that running out of memory
  // leaves the state as it was.
  for (Tensor& next : next_) {
    bytes_ -= bytes_in(std::exchange(next, {}));
  }
  std::vector<Tensor> fresh;
  int64_t bytes = 0;
  for (const Constant& initial : program_.states) {
    bytes += bytes_in(fresh.emplace_back(initial ? copy_of(initial.read()) : Tensor()));
  }
  next_.resize(fresh.size());
  types_ = initial_state_types(program_);
  current_ = std::move(fresh);
  bytes_ = bytes;
}

void* State::prepare(int index, const TensorType& type) {
  Tensor& next = next_[index];
  if (next.data() == nullptr || type_of(next) != type) {
    bytes_ -= bytes_in(std::exchange(next, Tensor(type.dtype, type.shape)));
    bytes_ += bytes_in(next);
  }
  return next.data();
}

void State::commit(int index) {
  std::swap(current_[index], next_[index]);
  types_[index] = type_of(current_[index]);
}

int64_t State::Buffers::bytes() const { return bytes_in(current) + bytes_in(next); }

int64_t State::exchange(int index, Buffers& other) {
  const int64_t before = other.bytes();
  std::swap(types_[index], other.type);
  std::swap(current_[index], other.current);
  std::swap(next_[index], other.next);
  const int64_t growth = other.bytes() - before;
  bytes_ -= growth;
  return growth;
}

void State::add_types_to(Hash& key) const {
  for (const std::optional<TensorType>& type : types_) {
    key.add(type ? Hash().add(*type) : Hash());
  }
}

}  // namespace ulna

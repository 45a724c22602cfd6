#include "runtime/state.hpp"

#include <algorithm>
#include <utility>

#include "base/strided_copy.hpp"

namespace ulna {
namespace {

int64_t bytes_in(const Tensor& tensor) {
  return tensor.data() != nullptr ? static_cast<int64_t>(tensor.byte_size()) : 0;
}

/// A tensor of the shape `room`, of which only the part that is `used` is set.
Tensor copy_into(const Shape& room, const Tensor& source, const Shape& used) {
  Tensor copy(source.dtype(), room);
  if (used.count() > 0) {
    StridedCopier(used, size_of(source.dtype()), strides_of(source.shape()), strides_of(room))(
        source.data(), copy.data());
  }
  return copy;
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

void State::commit(int index, const TensorType& type, bool is_in_place) {
  if (!is_in_place) {
    std::swap(current_[index], next_[index]);
  }
  if (types_[index] != type) {
    // The spare buffer is unlikely to fit again.
    bytes_ -= bytes_in(std::exchange(next_[index], {}));
  }
  types_[index] = type;
}

void* State::laid_out(int index, const Shape& room) {
  Tensor& current = current_[index];
  if (current.shape() != room) {
    const Tensor moved = copy_into(room, current, types_[index]->shape);
    bytes_ += bytes_in(moved) - bytes_in(std::exchange(current, moved));
  }
  return current.data();
}

void* State::data(const SegmentLinks::Cache& cache) {
  Shape room = types_[cache.state]->shape;
  room[cache.axis] = cache.capacity;
  return laid_out(cache.state, room);
}

Tensor State::copy(int index) const {
  return copy_into(types_[index]->shape, current_[index], types_[index]->shape);
}

void State::give(int index, const Tensor& value) {
  exchange(index, replaced_.emplace_back(index, Buffers{type_of(value), value, {}}).second);
}

void State::keep_given() noexcept { replaced_.clear(); }

void State::take_back_given() noexcept {
  for (auto& [index, buffers] : replaced_) {
    exchange(index, buffers);
  }
  replaced_.clear();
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

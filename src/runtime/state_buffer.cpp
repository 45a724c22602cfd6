#include "runtime/state_buffer.hpp"

#include <algorithm>
#include <utility>

#include "base/meter.hpp"
#include "base/strided_copy.hpp"
#include "memory/resident_memory.hpp"

namespace ulna {
namespace {

/// It counts against the limits as host memory does.
std::shared_ptr<ResidentMemory> allocate_on(const Backend& keeper, const TensorType& type) {
  const size_t bytes = type.byte_size();
  std::unique_ptr<ResidentMemory> memory = keeper.allocate(type);
  Meter::take(bytes);
  return {memory.release(), [bytes](const ResidentMemory* unused) {
            delete unused;
            Meter::give_back(bytes);
          }};
}

/// The only axis on which the shapes may differ, if they do on one at most.
std::optional<int> axis_of_difference(const Shape& a, const Shape& b) {
  std::optional<int> found;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis] && std::exchange(found, axis)) {
      return std::nullopt;
    }
  }
  return found.value_or(0);
}

}  // namespace

StateBuffer::StateBuffer(const TensorType& type, const Backend* keeper) : type_(type) {
  if (keeper != nullptr) {
    resident_ = allocate_on(*keeper, type);
  } else {
    host_ = Tensor(type.dtype, type.shape);
  }
}

bool StateBuffer::is(const TensorType& type, const Backend* keeper) const {
  const bool is_there = resident_ ? keeper != nullptr && keeper->device() == resident_->device()
                                  : keeper == nullptr && host_.data() != nullptr;
  return is_there && type_ == type;
}

int64_t StateBuffer::bytes() const {
  return resident_ || host_.data() != nullptr ? static_cast<int64_t>(type_.byte_size()) : 0;
}

Destination StateBuffer::place() const {
  return {resident_ ? resident_.get() : const_cast<void*>(host_.data()), resident_.get()};
}

StateBuffer StateBuffer::moved(const Shape& room, const Shape& used, const Backend* keeper) const {
  StateBuffer to({type_.dtype, room}, keeper);
  if (used.count() == 0) {
    return to;
  }
  const std::optional<int> axis = axis_of_difference(type_.shape, room);
  if (resident_ && is(type_, keeper) && axis) {
    const auto lines = static_cast<size_t>(count_between(room, 0, *axis));
    to.resident_->copy_lines(*resident_, lines,
                             std::min(type_.byte_size(), to.type_.byte_size()) / lines);
    return to;
  }
  Tensor source = resident_ ? Tensor(type_.dtype, type_.shape) : host_;
  if (resident_) {
    resident_->read(source.data());
  }
  Tensor target = to.resident_ ? Tensor(type_.dtype, room) : to.host_;
  StridedCopier(used, size_of(type_.dtype), strides_of(type_.shape), strides_of(room))(
      source.data(), target.data());
  if (to.resident_) {
    to.resident_->write(target.data());
  }
  return to;
}

}  // namespace ulna

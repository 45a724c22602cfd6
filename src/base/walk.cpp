#include "base/walk.hpp"

namespace ulna {

Walk::Walk(const Shape& shape, std::initializer_list<Dims> strides) { merge_axes(shape, strides); }

Walk Walk::broadcast(const Shape& result, std::initializer_list<Shape> operands) {
  std::array<Dims, Offsets().size()> strides{strides_of(result)};
  size_t tensors = 1;
  for (const Shape& operand : operands) {
    strides.at(tensors++) = broadcast_strides(operand, result);
  }
  Walk walk;
  walk.merge_axes(result, std::span(strides).first(tensors));
  return walk;
}

void Walk::merge_axes(const Shape& shape, std::span<const Dims> strides) {
  count_ = shape.count();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) {
      continue;
    }
    Offsets steps{};
    Offsets whole_axis{};
    for (size_t tensor = 0; tensor < strides.size(); ++tensor) {
      steps.at(tensor) = strides[tensor][axis];
    }
    advance(whole_axis, steps, shape[axis]);
    const int previous = shape_.rank() - 1;
    if (previous >= 0 && strides_[previous] == whole_axis) {
      shape_[previous] *= shape[axis];
    } else {
      shape_.push_back(shape[axis]);
    }
    strides_[shape_.rank() - 1] = steps;
  }
  if (shape_.rank() == 0) {
    shape_.push_back(1);
  }
}

Dims Walk::strides(size_t tensor) const {
  Dims result;
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    result.push_back(strides_[axis][tensor]);
  }
  return result;
}

Walk::Cursor Walk::seek(int64_t element) const {
  Cursor cursor;
  for (int axis = shape_.rank() - 1; element > 0; --axis) {
    cursor.index[axis] = element % shape_[axis];
    element /= shape_[axis];
    advance(cursor.offsets, strides_[axis], cursor.index[axis]);
  }
  return cursor;
}

Lanes::Lanes(const Shape& shape, int axis)
    : outer(count_between(shape, 0, axis)),
      size(shape[axis]),
      inner(count_between(shape, axis + 1, shape.rank())) {}

}  // namespace ulna

#include "ops/window.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace ulna::op {
namespace {

void require_list(const Dims& values, int rank, int64_t least, std::string_view what) {
  require(values.rank() == rank, "the {} {} must have {} entries, one for each spatial axis", what,
          values, rank);
  for (const int64_t value : values) {
    require(value >= least && value <= Window::limit, "the {} {} must lie between {} and {}", what,
            values, least, Window::limit);
  }
}

}  // namespace

Window Window::of_size(const Dims& size) {
  const Dims ones = filled(size.rank(), 1);
  const Dims zeros = filled(size.rank(), 0);
  return {size, ones, ones, zeros, zeros};
}

void Window::validate(const Dims& input, bool allows_negative_padding) const {
  const int axes = input.rank();
  if (axes < 1 || axes > 3) {
    unsupported("a window slides over {} spatial axes; 1 to 3 are supported", axes);
  }
  const int64_t least_padding = allows_negative_padding ? -limit : 0;
  require_list(size, axes, 1, "window sizes");
  require_list(strides, axes, 1, "strides");
  require_list(dilations, axes, 1, "dilations");
  require_list(pad_before, axes, least_padding, "paddings");
  require_list(pad_after, axes, least_padding, "paddings");
  static_cast<void>(size.count());  // Throws if the taps are too many to count.
}

int64_t Window::extent(int axis) const {
  return checked_add(checked_multiply(checked_add(size[axis], -1), dilations[axis]), 1);
}

void Window::pad_to_same(const Dims& input, bool odd_goes_before) {
  pad_before = pad_after = filled(input.rank(), 0);
  validate(input);
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t last_start = (ceil_div(input[axis], strides[axis]) - 1) * strides[axis];
    const int64_t total = std::max<int64_t>(last_start - input[axis] + extent(axis), 0);
    pad_before[axis] = odd_goes_before ? total - total / 2 : total / 2;
    pad_after[axis] = total - pad_before[axis];
  }
}

Dims Window::output_size(const Dims& input, bool round_up) const {
  validate(input);
  Dims output;
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t stride = strides[axis];
    const int64_t added = pad_before[axis] + pad_after[axis] + (round_up ? stride - 1 : 0);
    const int64_t room = checked_add(input[axis], added) - extent(axis);
    require(room >= 0 || input[axis] == 0,
            "a window that covers {} does not fit an axis of size {} padded by {} and {}",
            extent(axis), input[axis], pad_before[axis], pad_after[axis]);
    int64_t count = room < 0 ? 0 : room / stride + 1;
    if (round_up && count > 0 && (count - 1) * stride >= input[axis] + pad_before[axis]) {
      --count;
    }
    output.push_back(count);
  }
  return output;
}

Dims spatial_dims(const Shape& shape) {
  require(shape.rank() >= 3, "the shape {} needs a batch, a spatial axis and channels", shape);
  return subrange(shape, 1, shape.rank() - 1);
}

}  // namespace ulna::op

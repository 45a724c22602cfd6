#include "ops/movement.hpp"

#include <cstring>

#include "base/arithmetic.hpp"
#include "base/strided_copy.hpp"
#include "ops/checks.hpp"

// None of these evaluations allocates, so a backend may call them as they are.

namespace ulna::op {
namespace {

const void* address(const TensorView& tensor, int64_t index) {
  return static_cast<const std::byte*>(tensor.data) + index * size_of(tensor.dtype);
}

void* address(const MutableTensorView& tensor, int64_t index) {
  return static_cast<std::byte*>(tensor.data) + index * size_of(tensor.dtype);
}

/// Copies a block of elements into y, from its element `offset` on.
void place(const void* source, const Shape& shape, const Dims& source_strides,
           const MutableTensorView& y, int64_t offset) {
  if (shape.count() > 0) {
    const StridedCopier copy(shape, size_of(y.dtype), source_strides, strides_of(y.shape));
    copy(source, address(y, offset));
  }
}

/// The element that stands at an index outside an axis.
int64_t source_index(PadMode mode, int64_t index, int64_t size) {
  const auto within = [index](int64_t period) { return (index % period + period) % period; };
  if (mode == PadMode::edge || size == 1) {
    return std::clamp<int64_t>(index, 0, size - 1);
  }
  if (mode == PadMode::wrap) {
    return within(size);
  }
  const bool repeats_edge = mode == PadMode::symmetric;
  const int64_t period = repeats_edge ? 2 * size : 2 * size - 2;
  const int64_t phase = within(period);
  return phase < size ? phase : period - phase - (repeats_edge ? 1 : 0);
}

/// Fills the indices from `begin` up to `end` along an axis of y. `block` is the shape of what is
/// in place so far, and `origin` the offset of its first element.
void fill_border(const Pad& op, const void* fill, const MutableTensorView& y, Shape block,
                 int64_t origin, int axis, int64_t begin, int64_t end) {
  const int64_t size = block[axis];
  const int64_t stride = strides_of(y.shape)[axis];
  if (op.mode == PadMode::constant) {
    block[axis] = end - begin;
    return place(fill, block, filled(block.rank(), 0), y, origin + begin * stride);
  }
  // Stretches whose sources are evenly spaced go in one copy.
  for (int64_t i = begin; i < end; i += block[axis]) {
    const int64_t first = source_index(op.mode, i, size);
    const int64_t step = source_index(op.mode, i + 1, size) - first;
    int64_t length = 1;
    while (i + length < end && source_index(op.mode, i + length, size) == first + length * step) {
      ++length;
    }
    block[axis] = length;
    Dims strides = strides_of(y.shape);
    strides[axis] *= step;
    place(address(y, origin + first * stride), block, strides, y, origin + i * stride);
  }
}

}  // namespace

OutputTypes Reshape::infer(InputTypes in) const {
  require(shape.count() == in[0].shape.count(), "cannot reshape {} to {}", in[0], shape);
  return {{in[0].dtype, shape}};
}

void Reshape::evaluate(Inputs in, Outputs out) const {
  if (const size_t bytes = type_of(in[0]).byte_size(); bytes > 0) {
    std::memmove(out[0].data, in[0].data, bytes);
  }
}

StridedCopy StridedCopy::identity(const Shape& shape) {
  return {shape, all_axes(shape.rank()), filled(shape.rank(), 0), filled(shape.rank(), 1)};
}

bool StridedCopy::is_transpose(const Shape& input) const {
  for (int d = 0; d < shape.rank(); ++d) {
    if (starts[d] != 0 || (steps[d] != 1 && shape[d] > 1)) {
      return false;
    }
  }
  return shape == permute(input, axes);
}

bool StridedCopy::keeps_order(const Shape& input) const {
  int64_t previous = -1;
  for (int d = 0; d < shape.rank(); ++d) {
    const bool is_out_of_order = shape[d] > 1 && (steps[d] != 1 || axes[d] < previous);
    if (shape[d] != input[static_cast<int>(axes[d])] || is_out_of_order) {
      return false;
    }
    previous = shape[d] > 1 ? axes[d] : previous;
  }
  return true;
}

StridedCopy StridedCopy::then(const StridedCopy& next) const {
  StridedCopy both = next;
  for (int e = 0; e < next.shape.rank(); ++e) {
    const auto d = static_cast<int>(next.axes[e]);
    both.axes[e] = axes[d];
    both.starts[e] = checked_add(starts[d], checked_multiply(next.starts[e], steps[d]));
    both.steps[e] = next.shape[e] > 1 ? checked_multiply(next.steps[e], steps[d]) : 1;
  }
  return both;
}

int64_t StridedCopy::source_offset(const Shape& input) const {
  const Dims strides = permute(strides_of(input), axes);
  int64_t offset = 0;
  for (int d = 0; d < shape.rank(); ++d) {
    offset += shape[d] > 0 ? starts[d] * strides[d] : 0;
  }
  return offset;
}

Dims StridedCopy::source_strides(const Shape& input) const {
  Dims strides = permute(strides_of(input), axes);
  for (int d = 0; d < shape.rank(); ++d) {
    strides[d] *= shape[d] > 1 ? steps[d] : 1;  // A step that is never taken may be any size.
  }
  return strides;
}

OutputTypes StridedCopy::infer(InputTypes in) const {
  const Shape& x = in[0].shape;
  require(axes.rank() == x.rank() && is_permutation(axes),
          "{} is not a permutation of the axes of {}", axes, x);
  require(shape.rank() == x.rank() && starts.rank() == x.rank() && steps.rank() == x.rank(),
          "the shape {}, starts {} and steps {} must each have {} entries", shape, starts, steps,
          x.rank());
  for (int d = 0; d < x.rank(); ++d) {
    require(shape[d] >= 0, "the shape {} has a negative dimension", shape);
    if (shape[d] > 0) {
      const int64_t size = x[static_cast<int>(axes[d])];
      const int64_t end = checked_add(starts[d], checked_multiply(shape[d] - 1, steps[d]));
      require(std::min(starts[d], end) >= 0 && std::max(starts[d], end) < size,
              "indices {} to {} do not lie within axis {} of {}", starts[d], end, axes[d], x);
    }
  }
  return {{in[0].dtype, shape}};
}

void StridedCopy::evaluate(Inputs in, Outputs out) const {
  const Shape& x = in[0].shape;
  place(address(in[0], source_offset(x)), shape, source_strides(x), out[0], 0);
}

OutputTypes Concat::infer(InputTypes in) const {
  TensorType result = in[0];
  require_axis(axis, result.shape);
  for (size_t i = 1; i < in.size(); ++i) {
    TensorType expected = in[0];
    expected.shape[axis] = in[i].shape[axis];
    require(in[i] == expected, "cannot join {} and {} along axis {}", in[0], in[i], axis);
    result.shape[axis] = checked_add(result.shape[axis], in[i].shape[axis]);
  }
  return {result};
}

void Concat::evaluate(Inputs in, Outputs out) const {
  const int64_t stride = strides_of(out[0].shape)[axis];
  int64_t offset = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    place(in[i].data, in[i].shape, strides_of(in[i].shape), out[0], offset);
    offset += in[i].shape[axis] * stride;
  }
}

std::string_view to_string(PadMode value) {
  constexpr std::string_view names[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
  return names[static_cast<size_t>(value)];
}

OutputTypes Pad::infer(InputTypes in) const {
  Shape shape = in[0].shape;
  require(before.rank() == shape.rank() && after.rank() == shape.rank(),
          "the paddings {} and {} need one entry for each axis of {}", before, after, shape);
  if (in.has(1)) {
    require_type(in[1], {in[0].dtype, {}}, "the fill value");
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require(before[axis] >= 0 && after[axis] >= 0, "the paddings {} and {} must not be negative",
            before, after);
    const int64_t added = checked_add(before[axis], after[axis]);
    require(mode == PadMode::constant || shape[axis] > 0 || added == 0,
            "{} padding needs elements to repeat, but axis {} of {} is empty", mode, axis, in[0]);
    shape[axis] = checked_add(shape[axis], added);
  }
  return {{in[0].dtype, shape}};
}

void Pad::evaluate(Inputs in, Outputs out) const {
  const MutableTensorView& y = out[0];
  const Dims strides = strides_of(y.shape);
  const uint64_t zero = 0;
  const void* fill = in.has(1) ? in[1].data : &zero;
  Shape block = in[0].shape;
  int64_t origin = 0;
  for (int axis = 0; axis < block.rank(); ++axis) {
    origin += before[axis] * strides[axis];
  }
  place(in[0].data, block, strides_of(block), y, origin);
  // The block grows to its full size along one axis after another.
  for (int axis = block.rank() - 1; axis >= 0; --axis) {
    fill_border(*this, fill, y, block, origin, axis, -before[axis], 0);
    fill_border(*this, fill, y, block, origin, axis, block[axis], block[axis] + after[axis]);
    block[axis] = y.shape[axis];
    origin -= before[axis] * strides[axis];
  }
}

}  // namespace ulna::op

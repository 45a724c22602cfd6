#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/builder.hpp"
#include "ops/checks.hpp"
#include "ops/gather.hpp"

namespace ulna {
namespace {

/// Adds the copy, joined to the one that made x if there is one.
Value strided_copy(Value x, const op::StridedCopy& copy) {
  if (copy.axes == all_axes(x.rank()) && copy.is_transpose(x.shape())) {
    return x;
  }
  if (const auto* earlier = produced_by<op::StridedCopy>(x)) {
    // Joined, a copy that reads outside x might still lie inside x's own source.
    const TensorType* type = &x.type();
    copy.infer(InputTypes({&type, 1}));
    return strided_copy(x.producer()->input(0), earlier->then(copy));
  }
  return apply(copy, {x});
}

/// The axes, counted from the front. They must be distinct.
Dims normalize_axes(const Dims& axes, int rank) {
  Dims result;
  for (const int64_t axis : axes) {
    const int normal = normalize_axis(axis, rank);
    require(!contains(result, normal), "the axes {} are not distinct", axes);
    result.push_back(normal);
  }
  return result;
}

/// The shape with its -1, if it has one, worked out.
Shape complete_shape(Value x, Shape shape) {
  const auto open = static_cast<int>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
  if (open < shape.rank()) {
    Shape known = shape;
    known[open] = 1;
    require(!contains(known, -1), "the shape {} has more than one dimension of -1", shape);
    require(known.count() > 0 && x.count() % known.count() == 0, "cannot reshape {} to {}",
            x.type(), shape);
    shape[open] = x.count() / known.count();
  }
  return shape;
}

}  // namespace

Value reshape(Value x, const Shape& shape) {
  const Shape complete = complete_shape(x, shape);
  if (complete != x.shape() && produced_by<op::Reshape>(x) != nullptr) {
    x = x.producer()->input(0);
  }
  return complete == x.shape() ? x : apply(op::Reshape{complete}, {x});
}

Value unsqueeze(Value x, const Dims& axes) {
  const int rank = x.rank() + axes.rank();
  const Dims inserted = normalize_axes(axes, rank);
  Shape shape;
  for (int axis = 0, kept = 0; axis < rank; ++axis) {
    shape.push_back(contains(inserted, axis) ? 1 : x.shape()[kept++]);
  }
  return reshape(x, shape);
}

Value squeeze(Value x, const Dims& axes) {
  const Dims removed = normalize_axes(axes, x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (contains(removed, axis)) {
      require(x.shape()[axis] == 1, "cannot squeeze axis {} of {}, whose size is not 1", axis,
              x.type());
    } else {
      shape.push_back(x.shape()[axis]);
    }
  }
  return reshape(x, shape);
}

Value along_axis(Value vector, int64_t axis, int rank) {
  Shape shape = filled(rank, 1);
  shape[normalize_axis(axis, rank)] = vector.count();
  return reshape(vector, shape);
}

Value transpose(Value x, const Dims& permutation) {
  require(permutation.rank() == x.rank(), "{} is not a permutation of the axes of {}", permutation,
          x.type());
  const Dims axes = normalize_axes(permutation, x.rank());
  op::StridedCopy copy = op::StridedCopy::identity(permute(x.shape(), axes));
  copy.axes = axes;
  return strided_copy(x, copy);
}

Value move_axis(Value x, int64_t from, int64_t to) {
  const int moved = normalize_axis(from, x.rank());
  const int place = normalize_axis(to, x.rank());
  Dims permutation;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int other = axis < place ? axis : axis - 1;  // Counted without the moved axis.
    permutation.push_back(axis == place ? moved : other + (other >= moved ? 1 : 0));
  }
  return transpose(x, permutation);
}

Value channels_last(Value x) { return move_axis(x, 1, -1); }

Value channels_first(Value x) { return move_axis(x, -1, 1); }

Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  const int along = normalize_axis(axis, x.rank());
  op::StridedCopy copy = op::StridedCopy::identity(x.shape());
  copy.shape[along] = count;
  copy.starts[along] = count > 0 ? start : 0;
  copy.steps[along] = count > 1 ? step : 1;
  return strided_copy(x, copy);
}

Value slice_between(Value x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  require(step != 0, "the step of a slice must not be zero");
  const int64_t size = x.dim(axis);
  const auto bound = [&](int64_t index) {
    const int64_t first = step > 0 ? 0 : -1;
    return std::clamp(index < 0 ? index + size : index, first, first + size);
  };
  const int64_t start = bound(begin);
  const int64_t distance = step > 0 ? bound(end) - start : start - bound(end);
  const int64_t count = distance > 0 ? std::abs((distance - 1) / step) + 1 : 0;
  return slice(x, axis, start, count, step);
}

Values split(Value x, int64_t axis, std::span<const int64_t> sizes) {
  Values parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  require(start == x.dim(axis), "the parts add up to {}, but axis {} of {} has size {}", start,
          axis, x.type(), x.dim(axis));
  return parts;
}

Value reverse(Value x, int64_t axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Value broadcast_to(Value x, const Shape& shape) {
  op::require_broadcasts_to(x.shape(), shape, "the input");
  x = reshape(x, concatenate(filled(shape.rank() - x.rank(), 1), x.shape()));
  op::StridedCopy copy = op::StridedCopy::identity(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    copy.steps[axis] = x.shape()[axis] == shape[axis] ? 1 : 0;
  }
  return strided_copy(x, copy);
}

Value tile(Value x, const Dims& repeats) {
  require(repeats.rank() == x.rank(), "the repeats {} need one entry for each axis of {}", repeats,
          x.type());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    require(repeats[axis] >= 0, "the repeats {} must not be negative", repeats);
    Shape shape = x.shape();
    const int64_t outer = count_between(shape, 0, axis);
    const int64_t inner = count_between(shape, axis, shape.rank());
    shape[axis] = checked_multiply(shape[axis], repeats[axis]);
    if (x.dim(axis) == 1) {
      x = broadcast_to(x, shape);
    } else if (repeats[axis] != 1) {
      x = reshape(broadcast_to(reshape(x, {outer, 1, inner}), {outer, repeats[axis], inner}),
                  shape);
    }
  }
  return x;
}

Value concat(const Values& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  Values kept;
  kept.reserve(parts.size());
  for (const Value part : parts) {
    // Exporters write an empty part as [0], whatever the rank of the others.
    const bool is_empty = part.shape() == Shape{0} || part.dim(axis) == 0;
    if (!is_empty) {
      kept.push_back(part);
    }
  }
  if (kept.size() <= 1) {
    return kept.empty() ? parts[0] : kept[0];
  }
  const op::Concat join{normalize_axis(axis, kept[0].rank())};
  return ulna::apply(join, std::move(kept));
}

Value stack(const Values& parts, int64_t axis) {
  Values layers;
  layers.reserve(parts.size());
  for (const Value part : parts) {
    layers.push_back(unsqueeze(part, {axis}));
  }
  return concat(layers, axis);
}

Value pad(Value x, const Dims& before, const Dims& after, op::PadMode mode, Value fill) {
  require(before.rank() == x.rank() && after.rank() == x.rank(),
          "the paddings {} and {} need one entry for each axis of {}", before, after, x.type());
  op::Pad padding{before, after, mode};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t front = std::min<int64_t>(before[axis], 0);
    const int64_t back = std::min<int64_t>(after[axis], 0);
    const int64_t left = checked_add(x.dim(axis) + front, back);
    require(left >= 0, "the paddings {} and {} crop more than there is of {}", before, after,
            x.type());
    x = slice(x, axis, -front, left);
    padding.before[axis] -= front;
    padding.after[axis] -= back;
  }
  const Dims none = filled(x.rank(), 0);
  if (padding.before == none && padding.after == none) {
    return x;
  }
  const bool fills = fill && mode == op::PadMode::constant;
  return ulna::apply(padding, fills ? Values{x, reshape(fill, {})} : Values{x});
}

Value with_length(Value x, int axis, int64_t length) {
  Dims after = filled(x.rank(), 0);
  after[axis] = length - x.dim(axis);
  return pad(x, filled(x.rank(), 0), after);
}

Value gather(Value x, Value indices, int64_t axis, int batch_dims) {
  const int along = normalize_axis(axis, x.rank());
  const auto size = static_cast<double>(x.dim(along));
  const std::optional<double> index = constant_scalar(indices);
  if (index && *index >= -size && *index < size && is_integer(indices.dtype()) && batch_dims == 0 &&
      !x.constant()) {
    // As a slice it can join other copies.
    const int64_t start = op::checked_index(static_cast<int64_t>(*index), x.dim(along));
    const Shape front = concatenate(subrange(x.shape(), 0, along), indices.shape());
    return reshape(slice(x, along, start, 1),
                   concatenate(front, subrange(x.shape(), along + 1, x.rank())));
  }
  return apply(op::Gather{along, batch_dims}, {x, indices});
}

}  // namespace ulna

#include "builder/composites.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "ops/checks.hpp"
#include "ops/pool.hpp"

namespace ulna {
namespace {

Value as_int64(Value indices, std::string_view what) {
  op::require_integer(indices.type(), what);
  return cast(indices, DataType::int64);
}

/// 0, 1, ..., count - 1, laid along one axis of a tensor of that rank.
Value positions_along(Graph& graph, int64_t count, int64_t axis, int rank) {
  return along_axis(iota(graph, DataType::int64, count), axis, rank);
}

/// PyTorch expands an index over whole rows, and then picks element by element. This is the index
/// without those last axes.
Value without_row_axes(Value indices, Value x, int along) {
  const auto* copy = produced_by<op::StridedCopy>(indices);
  if (copy == nullptr || indices.count() == 0) {
    return indices;
  }
  op::StridedCopy firsts = *copy;
  int rank = indices.rank();
  for (; rank - 1 > along && indices.dim(rank - 1) == x.dim(rank - 1) &&
         (copy->steps[rank - 1] == 0 || x.dim(rank - 1) == 1);
       --rank) {
    firsts.shape[rank - 1] = 1;
  }
  return reshape(apply(firsts, {indices.producer()->input(0)}), subrange(firsts.shape, 0, rank));
}

Value raise(Value x, double exponent) {
  if (exponent == 2) {
    return x * x;
  }
  if (exponent == 0.5) {
    return unary(op::UnaryKind::sqrt, x);
  }
  return exponent == 1 ? x : binary(op::BinaryKind::power, x, scalar_like(x, exponent));
}

/// The sum of each window. No window may reach past the padding.
Value sum_pool(Value x, const op::Window& window) {
  const Value mean = apply(op::Pool{op::PoolKind::average_with_padding, window}, {x});
  return mean * static_cast<double>(window.size.count());
}

void require_image(Value x, int64_t block) {
  op::require_rank(x.type(), 4, "the input");
  require(block >= 1, "the block size is {}, but must be positive", block);
}

}  // namespace

Value both(Value a, Value b) { return binary(op::BinaryKind::bitwise_and, a, b); }

Value at_most(Value a, Value b) { return binary(op::BinaryKind::less_equal, a, b); }

Value is_within(Value x, int64_t end) {
  return both(at_most(scalar_like(x, 0), x), less(x, scalar_like(x, static_cast<double>(end))));
}

Value select_or(Value condition, Value x, double otherwise) {
  return select(condition, x, scalar_like(x, otherwise));
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  op::require_rank(indices.type(), x.rank(), "the index tensor");
  const int along = normalize_axis(axis, x.rank());
  indices = without_row_axes(indices, x, along);
  for (int other = 0; other < indices.rank(); ++other) {
    if (other != along) {
      x = slice(x, other, 0, indices.dim(other));
    }
  }
  const int inner = indices.rank() - 1;
  const Value picked =
      gather(move_axis(x, along, inner), move_axis(indices, along, inner), inner, inner);
  return move_axis(picked, inner, along);
}

Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, op::ScatterKind kind) {
  op::require_rank(indices.type(), x.rank(), "the index tensor");
  op::require_type(updates.type(), {x.dtype(), indices.shape()}, "the update tensor");
  const int along = normalize_axis(axis, x.rank());
  indices = without_row_axes(indices, x, along);
  Values coordinates;
  for (int d = 0; d < indices.rank(); ++d) {
    const Value coordinate = d == along
                                 ? as_int64(indices, "the index tensor")
                                 : positions_along(x.graph(), indices.dim(d), d, indices.rank());
    coordinates.push_back(reshape(broadcast_to(coordinate, indices.shape()), {indices.count(), 1}));
  }
  const Shape rows = concatenate({indices.count()}, subrange(x.shape(), indices.rank(), x.rank()));
  return apply(op::Scatter{kind}, {x, concat(coordinates, 1), reshape(updates, rows)});
}

Value spread(Value x, const Dims& steps, Value filler) {
  require(steps.rank() == x.rank(), "the dilations {} do not fit {}", steps, x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(steps[axis] > 0, "the dilations {} must be positive", steps);
    if (steps[axis] > 1 && x.dim(axis) > 1) {
      Dims gaps = filled(x.rank() + 1, 0);
      gaps[axis + 1] = steps[axis] - 1;
      Shape shape = x.shape();
      shape[axis] = checked_multiply(shape[axis], steps[axis]);
      x = pad(unsqueeze(x, {axis + 1}), filled(gaps.rank(), 0), gaps, op::PadMode::constant,
              filler);
      x = slice(reshape(x, shape), axis, 0, shape[axis] - gaps[axis + 1]);
    }
  }
  return x;
}

Value one_hot(Value indices, int64_t depth, Value on, Value off, int64_t axis) {
  require(depth >= 0, "the depth is {}, but must not be negative", depth);
  const Value wanted = unsqueeze(as_int64(indices, "the index tensor"), {axis});
  const Value classes = positions_along(indices.graph(), depth, axis, wanted.rank());
  return select(equal(wanted, classes), reshape(on, {}), reshape(off, {}));
}

Value dynamic_slice(Value x, int64_t axis, Value start, int64_t count) {
  const int64_t size = x.dim(axis);
  require(count >= 0 && count <= size, "cannot take {} elements of an axis of size {}", count,
          size);
  start = reshape(as_int64(start, "the start"), {});
  if (start.constant()) {
    const int64_t first = start.constant().integers()[0];
    return slice(x, axis, first < 0 ? first + size : first, count);
  }
  // A start before the first element goes past the last, where Gather cannot count it from the end.
  const Value zero = scalar_like(start, 0);
  const Value end = scalar_like(start, static_cast<double>(size));
  start = select(less(start, zero), start + end, start);
  start = select(less(start, zero), end, start);
  return gather(x, start + iota(x.graph(), DataType::int64, count), axis);
}

Value reverse_sequence(Value x, Value lengths, int64_t sequence_axis, int64_t batch_axis) {
  const int sequence = normalize_axis(sequence_axis, x.rank());
  const int batch = normalize_axis(batch_axis, x.rank());
  require(sequence != batch, "the sequence axis and the batch axis are both {}", batch);
  op::require_type(lengths.type(), {lengths.dtype(), {x.dim(batch)}}, "the length tensor");
  const Value length = unsqueeze(as_int64(lengths, "the length tensor"), {1});
  const Value step = positions_along(x.graph(), x.dim(sequence), 1, 2);
  const Value source = select(less(step, length), length - step - 1, step);
  const int moved_sequence = sequence < batch ? sequence + 1 : sequence;
  return move_axis(gather(move_axis(x, batch, 0), source, moved_sequence, 1), 0, batch);
}

Value arg_reduce(Value x, int64_t axis, bool largest, bool keep_dims, bool last_wins) {
  const Value index = apply(op::ArgReduce{normalize_axis(axis, x.rank()), largest, last_wins}, {x});
  return keep_dims ? index : squeeze(index, {axis});
}

Value depth_to_space(Value x, int64_t block, BlockOrder order) {
  require_image(x, block);
  const int64_t area = checked_multiply(block, block);
  require(x.dim(3) % area == 0, "{} channels do not fill blocks of {} x {}", x.dim(3), block,
          block);
  const Shape pixels = subrange(x.shape(), 0, 3);
  const int64_t channels = x.dim(3) / area;
  const Value blocks =
      order == BlockOrder::block_major
          ? transpose(reshape(x, concatenate(pixels, {block, block, channels})), {0, 1, 3, 2, 4, 5})
          : transpose(reshape(x, concatenate(pixels, {channels, block, block})),
                      {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.dim(0), x.dim(1) * block, x.dim(2) * block, channels});
}

Value space_to_depth(Value x, int64_t block, BlockOrder order) {
  require_image(x, block);
  require(x.dim(1) % block == 0 && x.dim(2) % block == 0,
          "blocks of {} x {} do not tile an image of {} x {}", block, block, x.dim(1), x.dim(2));
  const int64_t rows = x.dim(1) / block;
  const int64_t columns = x.dim(2) / block;
  const Value blocks = reshape(x, {x.dim(0), rows, block, columns, block, x.dim(3)});
  const Dims permutation =
      order == BlockOrder::block_major ? Dims{0, 1, 3, 2, 4, 5} : Dims{0, 1, 3, 5, 2, 4};
  return reshape(transpose(blocks, permutation),
                 {x.dim(0), rows, columns, x.dim(3) * block * block});
}

Value local_response_normalization(Value x, int64_t before, int64_t after, double bias,
                                   double alpha, double beta) {
  require(before >= 0 && after >= 0,
          "the window reaches {} back and {} on; neither may be negative", before, after);
  const int64_t channels = x.dim(-1);
  before = std::min(before, channels);
  after = std::min(after, channels);
  op::Window window = op::Window::of_size({before + after + 1});
  window.pad_before = {before};
  window.pad_after = {after};
  // With the channels as its spatial axis and the pixels as its channels, the pool is vectorised.
  const Shape rows{1, count_between(x.shape(), 0, x.rank() - 1), channels};
  const Value squares = transpose(reshape(x * x, rows), {0, 2, 1});
  const Value sums = reshape(transpose(sum_pool(squares, window), {0, 2, 1}), x.shape());
  return x / raise(sums * alpha + bias, beta);
}

Value lp_pool(Value x, const op::Window& window, double p, bool round_up) {
  require(p > 0, "p is {}, but must be positive", p);
  const Dims input = op::spatial_dims(x.shape());
  const Dims output = window.output_size(input, round_up);
  op::Window padded = window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t end = (output[axis] - 1) * window.strides[axis] + window.extent(axis);
    padded.pad_after[axis] = std::max<int64_t>(end - window.pad_before[axis] - input[axis], 0);
  }
  const Value powers = raise(p == 2 ? x : unary(op::UnaryKind::abs, x), p);
  return raise(sum_pool(powers, padded), 1 / p);
}

Value l2_pool(Value x, const op::Window& window) {
  return unary(op::UnaryKind::sqrt, apply(op::Pool{op::PoolKind::average, window}, {x * x}));
}

}  // namespace ulna

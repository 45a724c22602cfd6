#include "formats/onnx/operators/pooling.hpp"

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/operators/window.hpp"
#include "formats/onnx/table.hpp"
#include "ops/pool.hpp"

namespace ulna::onnx {
namespace {

op::Pool pool_of(const BoundNode& node, op::PoolKind kind, Value x) {
  const Dims size(node.integers(node.attribute("kernel_shape").name));
  return {kind, sliding_window(node, size, image_dims(x.shape())),
          node.flag("ceil_mode") && !pads_to_same(node)};
}

Value pooled(const op::Pool& pool, Value x) {
  return channels_first(apply(pool, {channels_last(x)}));
}

Value reduce_image(op::ReduceKind kind, Value x) {
  return reduce(kind, x, image_dims(all_axes(x.rank())), true);
}

Dims column_major_strides(const Dims& image) {
  Dims strides;
  for (int axis = 0; axis < image.rank(); ++axis) {
    strides.push_back(count_between(image, 0, axis));
  }
  return strides;
}

/// Where in x, flattened, each maximum y was first found.
Value max_indices(const Call& call, const op::Window& window, Value x, Value y) {
  const Dims image = image_dims(x.shape());
  const Dims output = image_dims(y.shape());
  const int64_t planes = count_between(x.shape(), 0, 2);
  const TapIndices taps = find_taps(call.graph(), window, output, image, strides_of(image));
  const Value seen = gather(reshape(x, {planes, image.count()}), taps.offsets, 1);
  const Value wins = both(equal(seen, reshape(y, {planes, 1, output.count()})), taps.is_inside);
  const Value winner = arg_reduce(cast(wins, DataType::uint8), 1, true, false);

  const Dims strides =
      call.node.flag("storage_order") ? column_major_strides(image) : strides_of(image);
  const Value offsets = find_taps(call.graph(), window, output, image, strides).offsets;
  const Value plane_starts = iota(call.graph(), DataType::int64, planes) * image.count();
  return reshape(gather_elements(offsets, winner, 0) + unsqueeze(plane_starts, {1}), y.shape());
}

Value lower_max_pool(const Call& call) {
  const Value x = call.input(0);
  const op::Pool pool = pool_of(call.node, op::PoolKind::max, x);
  const Value y = pooled(pool, x);
  if (call.wants_output(1)) {
    call.set_output(1, max_indices(call, pool.window, x, y));
  }
  return y;
}

Value lower_average_pool(const Call& call) { return average_pool(call.node, call.input(0)); }

Value lower_lp_pool(const Call& call) {
  const Value x = call.input(0);
  const op::Pool pool = pool_of(call.node, op::PoolKind::average, x);
  return channels_first(
      lp_pool(channels_last(x), pool.window, call.node.integer("p", 2), pool.round_up));
}

Value lower_global_average_pool(const Call& call) { return global_average_pool(call.input(0)); }

Value lower_global_max_pool(const Call& call) {
  return reduce_image(op::ReduceKind::max, call.input(0));
}

Value lower_global_lp_pool(const Call& call) {
  const Value x = widened(call.input(0));
  const auto p = static_cast<double>(call.node.integer("p", 2));
  require(p > 0, "p is {}, but must be positive", p);
  const Value powers =
      binary(op::BinaryKind::power, unary(op::UnaryKind::abs, x), scalar_like(x, p));
  const Value sum = reduce_image(op::ReduceKind::sum, powers);
  return cast(binary(op::BinaryKind::power, sum, scalar_like(x, 1 / p)), call.input(0).dtype());
}

/// The indices count in the shape that the window implies. `output_shape` then pads that.
Value lower_max_unpool(const Call& call) {
  const Value x = call.input(0);
  const op::Window window = pool_of(call.node, op::PoolKind::max, x).window;
  Shape shape = x.shape();
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t reach = checked_multiply(shape[2 + axis] - 1, window.strides[axis]);
    const int64_t padding = checked_add(window.pad_before[axis], window.pad_after[axis]);
    shape[2 + axis] = checked_add(checked_add(reach, window.size[axis]), -padding);
  }
  const Value zeros = full(call.graph(), {x.dtype(), {shape.count()}}, 0);
  const Value flat = apply(
      op::Scatter{}, {zeros, reshape(call.input(1), {x.count(), 1}), reshape(x, {x.count()})});

  const Shape wanted = call.input(2) ? call.known_dims(2) : shape;
  require(wanted.rank() == shape.rank() && wanted.count() >= shape.count(),
          "output_shape is {}, but must be at least {}", wanted, shape);
  Dims growth;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    growth.push_back(wanted[axis] - shape[axis]);
  }
  return pad(reshape(flat, shape), filled(shape.rank(), 0), growth);
}

constexpr Operator pooling_table[] = {
    {"AveragePool", lower_average_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode count_include_pad dilations "
     "kernel_shape pads strides",
     "1 to 3 spatial axes."},
    {"GlobalAveragePool", lower_global_average_pool},
    {"GlobalLpPool", lower_global_lp_pool, "p"},
    {"GlobalMaxPool", lower_global_max_pool},
    {"LpPool", lower_lp_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape p pads strides",
     "1 to 3 spatial axes."},
    {"MaxPool", lower_max_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads "
     "storage_order=0|1 strides",
     "1 to 3 spatial axes."},
    {"MaxUnpool", lower_max_unpool, "kernel_shape pads strides",
     "1 to 3 spatial axes. `output_shape` pads the result, as in ONNX's own test; ONNX Runtime "
     "counts the indices in it."},
};

}  // namespace

Value average_pool(const BoundNode& node, Value x) {
  const bool counts_padding = node.flag("count_include_pad");
  const auto kind = counts_padding ? op::PoolKind::average_with_padding : op::PoolKind::average;
  return pooled(pool_of(node, kind, x), x);
}

Value global_average_pool(Value x) { return reduce_image(op::ReduceKind::mean, x); }

Operators pooling_operators() { return pooling_table; }

}  // namespace ulna::onnx

#include "backends/opencl/layers/layers.hpp"
#include "base/walk.hpp"
#include "ops/resize.hpp"

// Pooling and resizing.

namespace ulna::opencl {
namespace {

bool covers_image(const op::Window& window, const Shape& x) {
  const Dims zeros = filled(window.rank(), 0);
  return window.size == op::spatial_dims(x) && window.pad_before == zeros &&
         window.pad_after == zeros && window.dilations == filled(window.rank(), 1);
}

/// A reduction shares the window among many work-items.
void lower_global_pool(const Node& node, const op::Pool& pool, Lowering& lowering) {
  const Dims axes = subrange(all_axes(pool.window.rank() + 1), 1, pool.window.rank() + 1);
  const auto kind = pool.kind == op::PoolKind::max ? op::ReduceKind::max : op::ReduceKind::mean;
  if (const auto* integer = node.op.as<op::IntegerPool>()) {
    const float factor = integer->multiplier / static_cast<float>(pool.window.size.count());
    const op::IntegerReduce sum{axes, integer->input_zero, factor, integer->output};
    add_reduction(node, op::ReduceKind::sum, axes, &sum, lowering);
  } else {
    add_reduction(node, kind, axes, nullptr, lowering);
  }
}

}  // namespace

Parameters window_parameters(const op::Window& window, const Shape& input, const Shape& output,
                             int64_t pixel_stride) {
  return Parameters()
      .define("SPATIAL", window.rank())
      .size("x_stride", pixel_stride)
      .sizes("input", op::spatial_dims(input))
      .divisors("output", op::spatial_dims(output))
      .divisors("window", window.size)
      .sizes("strides", window.strides)
      .sizes("dilations", window.dilations)
      .sizes("pads", window.pad_before);
}

void lower_pool(const Node& node, Lowering& lowering) {
  const auto* integer = node.op.as<op::IntegerPool>();
  const op::Pool& pool = integer != nullptr ? integer->pool : *node.op.as<op::Pool>();
  const Value x = node.input(0);
  const int64_t channels = x.dim(-1);
  if (covers_image(pool.window, x.shape()) && node.output().count() == x.dim(0) * channels) {
    return lower_global_pool(node, pool, lowering);
  }

  Tail tail(integer != nullptr ? DataType::float32 : x.dtype(), width_for(channels), channels);
  if (integer != nullptr) {
    tail.requantize(tail.value(), integer->output);
  }
  lowering.complete(tail);
  const int64_t taps = pool.window.size.count();
  Launch launch =
      launch_over(node.output().count(), "pool", {"window", "pool"}, tail, lowering.traits());
  launch.append(window_parameters(pool.window, x.shape(), node.output().shape(), channels))
      .reads("x", lowering.operand(x))
      .divisor("channels", channels)
      .size("taps", taps);
  if (integer != nullptr) {
    // A tap adds less than 2^16.
    launch.define("SUM", taps < (1 << 15) ? "int" : "long")
        .define("QUANTIZED")
        .size("input_zero", integer->input_zero)
        .real("multiplier", integer->multiplier);
  } else {
    launch.define("SUM", type_name(x.dtype()));
  }
  if (pool.kind == op::PoolKind::max) {
    launch.define("MAXIMUM", bottom_of(x.dtype()));
  } else if (pool.kind == op::PoolKind::average_with_padding) {
    Dims ends = op::spatial_dims(x.shape());
    for (int axis = 0; axis < ends.rank(); ++axis) {
      ends[axis] += pool.window.pad_after[axis];
    }
    launch.define("COUNTS_PADDING").sizes("ends", ends);
  }
  lowering.add(std::move(launch));
}

void lower_resize(const Node& node, Lowering& lowering) {
  const Lanes lanes(node.input(0).shape(), node.op.as<op::Resize>()->axis);
  Tail tail(DataType::float32, width_for(lanes.inner));
  lowering.complete(tail);
  Launch launch = launch_over(node.output().count(), "resize", {"resize"}, tail, lowering.traits());
  launch.reads("x", lowering.operand(node.input(0)))
      .reads("indices", lowering.operand(node.input(1)))
      .reads("weights", lowering.operand(node.input(2)))
      .size("size", lanes.size)
      .divisor("new_size", node.input(1).dim(0))
      .size("taps", node.input(1).dim(1))
      .divisor("inner", lanes.inner);
  lowering.add(std::move(launch));
}

void lower_integer_resize(const Node& node, Lowering& lowering) {
  const op::IntegerResize& resize = *node.op.as<op::IntegerResize>();
  const Value x = node.input(0);
  const Value y = node.output();
  Tail tail(DataType::float32, width_for(x.dim(3)), x.dim(3));
  tail.requantize(tail.value(), resize.output);
  lowering.complete(tail);
  Launch launch = launch_over(y.count(), "resize", {"resize"}, tail, lowering.traits());
  launch.define("QUANTIZED")
      .reads("x", lowering.operand(x))
      .reads("row_indices", lowering.operand(node.input(1)))
      .reads("row_weights", lowering.operand(node.input(2)))
      .reads("column_indices", lowering.operand(node.input(3)))
      .reads("column_weights", lowering.operand(node.input(4)))
      .size("row_taps", node.input(1).dim(1))
      .size("column_taps", node.input(3).dim(1))
      .size("height", x.dim(1))
      .size("width", x.dim(2))
      .divisor("new_height", y.dim(1))
      .divisor("new_width", y.dim(2))
      .divisor("channels", x.dim(3))
      .size("input_zero", resize.input_zero)
      .real("multiplier", resize.multiplier);
  lowering.add(std::move(launch));
}

}  // namespace ulna::opencl

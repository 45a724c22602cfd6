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
void add_global_pool(const Node& node, const op::Pool& pool, JobBuilder& builder) {
  const Dims axes = subrange(all_axes(pool.window.rank() + 1), 1, pool.window.rank() + 1);
  const auto kind = pool.kind == op::PoolKind::max ? op::ReduceKind::max : op::ReduceKind::mean;
  if (const auto* integer = node.op.as<op::IntegerPool>()) {
    const float factor = integer->multiplier / static_cast<float>(pool.window.size.count());
    const op::IntegerReduce sum{axes, integer->input_zero, factor, integer->output};
    add_reduction(node, op::ReduceKind::sum, axes, &sum, builder);
  } else {
    add_reduction(node, kind, axes, nullptr, builder);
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

void add_pool(const Node& node, JobBuilder& builder) {
  const auto* integer = node.op.as<op::IntegerPool>();
  const op::Pool& pool = integer != nullptr ? integer->pool : *node.op.as<op::Pool>();
  const Value x = node.input(0);
  const int64_t channels = x.dim(-1);
  if (covers_image(pool.window, x.shape()) && node.output().count() == x.dim(0) * channels) {
    return add_global_pool(node, pool, builder);
  }

  Epilogue epilogue(integer != nullptr ? DataType::float32 : x.dtype(), width_for(channels),
                    channels);
  if (integer != nullptr) {
    epilogue.requantize(epilogue.value(), integer->output);
  }
  builder.complete(epilogue);
  const int64_t taps = pool.window.size.count();
  builder.require_loop(taps);
  Launch launch =
      launch_over(node.output().count(), "pool", {"window", "pool"}, epilogue, builder.traits());
  launch.append(window_parameters(pool.window, x.shape(), node.output().shape(), channels))
      .reads("x", builder.operand(x))
      .divisor("channels", channels)
      .size("taps", taps)
      .define("LONG_SUMS", taps > longest_plain_sum);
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
  builder.add(std::move(launch));
}

void add_resize(const Node& node, JobBuilder& builder) {
  const Lanes lanes(node.input(0).shape(), node.op.as<op::Resize>()->axis);
  builder.require_loop(node.input(1).dim(1));
  Epilogue epilogue(DataType::float32, width_for(lanes.inner));
  builder.complete(epilogue);
  Launch launch =
      launch_over(node.output().count(), "resize", {"resize"}, epilogue, builder.traits());
  launch.reads("x", builder.operand(node.input(0)))
      .reads("indices", builder.operand(node.input(1)))
      .reads("weights", builder.operand(node.input(2)))
      .size("size", lanes.size)
      .divisor("new_size", node.input(1).dim(0))
      .size("taps", node.input(1).dim(1))
      .define("LONG_SUMS", node.input(1).dim(1) > longest_plain_sum)
      .divisor("inner", lanes.inner);
  builder.add(std::move(launch));
}

void add_integer_resize(const Node& node, JobBuilder& builder) {
  const op::IntegerResize& resize = *node.op.as<op::IntegerResize>();
  const Value x = node.input(0);
  const Value y = node.output();
  builder.require_loop(node.input(1).dim(1) * node.input(3).dim(1));
  Epilogue epilogue(DataType::float32, width_for(x.dim(3)), x.dim(3));
  epilogue.requantize(epilogue.value(), resize.output);
  builder.complete(epilogue);
  Launch launch = launch_over(y.count(), "resize", {"resize"}, epilogue, builder.traits());
  launch.define("QUANTIZED")
      .reads("x", builder.operand(x))
      .reads("row_indices", builder.operand(node.input(1)))
      .reads("row_weights", builder.operand(node.input(2)))
      .reads("column_indices", builder.operand(node.input(3)))
      .reads("column_weights", builder.operand(node.input(4)))
      .size("row_taps", node.input(1).dim(1))
      .size("column_taps", node.input(3).dim(1))
      .size("height", x.dim(1))
      .size("width", x.dim(2))
      .divisor("new_height", y.dim(1))
      .divisor("new_width", y.dim(2))
      .divisor("channels", x.dim(3))
      .size("input_zero", resize.input_zero)
      .real("multiplier", resize.multiplier);
  builder.add(std::move(launch));
}

}  // namespace ulna::opencl

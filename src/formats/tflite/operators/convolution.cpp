// Convolutions, pooling and matrix products.

#include "base/arithmetic.hpp"
#include "builder/composites.hpp"
#include "formats/tflite/definition.hpp"
#include "formats/tflite/flex_options.hpp"
#include "formats/tflite/stepping.hpp"
#include "ops/conv.hpp"
#include "ops/integer.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"

namespace ulna::tflite {
namespace {

using schema::Padding;

template <class Options>
Stepping stepping(const Options& options) {
  Stepping result{options.padding(), {options.stride_h(), options.stride_w()}};
  if constexpr (requires { options.dilation_h_factor(); }) {
    result.dilations = {options.dilation_h_factor(), options.dilation_w_factor()};
  }
  if constexpr (requires { options.stride_d(); }) {
    result.strides = concatenate({options.stride_d()}, result.strides);
    result.dilations = concatenate({options.dilation_d_factor()}, result.dilations);
  }
  return result;
}

template <class Options>
void check_window(const Operator& source) {
  check_fused<Options>(source);
  check_stepping(stepping(source.options<Options>()));
}

/// `order` puts the weights' axes as [output channels, spatial..., input channels].
template <class Options>
void convolve(const Call& call, const Dims& order) {
  const Value x = call.input(0);
  const Value weights = call.weights(1, 0, order);
  const op::Window window =
      window_over(x.shape(), op::spatial_dims(weights.shape()), stepping(call.options<Options>()));
  require(weights.dim(-1) > 0, "the weights {} have no input channels", weights.shape());
  const op::Conv conv{window, x.dim(-1) / weights.dim(-1)};
  call.set_activated<Options>(apply(conv, {x, weights, call.bias(2, 0, 1)}));
}

void conv_2d(const Call& call) { convolve<schema::Conv2DOptions>(call, {}); }

void depthwise_conv_2d(const Call& call) {
  convolve<schema::DepthwiseConv2DOptions>(call, {3, 1, 2, 0});
}

void conv_3d(const Call& call) { convolve<schema::Conv3DOptions>(call, {4, 0, 1, 2, 3}); }

/// The length that a transposed convolution covers along an axis before any padding is taken off.
int64_t full_length(const op::Window& window, int axis, int64_t input) {
  return checked_add(checked_multiply(input - 1, window.strides[axis]), window.extent(axis));
}

/// It is the gradient of a convolution over the output, and starts where that one's padding does.
template <class Options>
void convolve_transposed(const Call& call, const Dims& order) {
  const Shape output = call.dims(0);
  require(output.count() > 0, "the output shape {} is empty", output);
  const Value x = call.input(2);
  const Value weights = call.weights(1, 2, order);
  op::Window window =
      window_over(output, op::spatial_dims(weights.shape()), stepping(call.options<Options>()));
  require_rank(x, output.rank(), "the input");
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.pad_after[axis] =
        full_length(window, axis, x.dim(axis + 1)) - window.pad_before[axis] - output[axis + 1];
  }
  const Value y = apply(op::ConvTranspose{window}, {x, weights, call.bias(3, 2, 1)});
  require(y.shape() == output, "the output shape is given as {}, but the operands make it {}",
          output, y.shape());
  call.set_activated<Options>(y);
}

void transpose_conv(const Call& call) {
  convolve_transposed<schema::TransposeConvOptions>(call, {});
}

void conv_3d_transpose(const Call& call) {
  convolve_transposed<schema::Conv3DOptions>(call, {3, 0, 1, 2, 4});
}

op::Window pool_2d_window(const Call& call) {
  const auto& options = call.options<schema::Pool2DOptions>();
  const Dims size{options.filter_height(), options.filter_width()};
  return window_over(call.stored(0).shape(), size, stepping(options));
}

template <op::PoolKind kind>
void pool_2d(const Call& call) {
  const op::Pool pool{kind, pool_2d_window(call)};
  call.set_activated<schema::Pool2DOptions>(apply(pool, {call.input(0)}));
}

void l2_pool_2d(const Call& call) {
  call.set_activated<schema::Pool2DOptions>(l2_pool(call.input(0), pool_2d_window(call)));
}

/// An option with an entry for each of the axes NDHWC, of which only the spatial ones may be set.
Dims spatial_option(const FlexOptions& options, const char* key) {
  const Dims dims = options.dims(key);
  require(dims.rank() == 5 && dims[0] == 1 && dims[4] == 1,
          "the option '{}' is {}, but must be [1, depth, height, width, 1]", key, dims);
  return op::spatial_dims(dims);
}

Stepping pool_3d_stepping(const FlexOptions& options) {
  const std::string layout = options.text("data_format");
  require(layout == "NDHWC", "the data format is {}, but must be NDHWC", layout);
  const std::string padding = options.text("padding");
  require(padding == "SAME" || padding == "VALID", "the padding is {}, but must be SAME or VALID",
          padding);
  return {padding == "SAME" ? Padding::SAME : Padding::VALID, spatial_option(options, "strides")};
}

void check_pool_3d(const Operator& source) {
  check_stepping(pool_3d_stepping(FlexOptions(source.custom_options)));
}

template <op::PoolKind kind>
void pool_3d(const Call& call) {
  const FlexOptions options(call.source.custom_options);
  const Value x = call.input(0);
  const op::Window window =
      window_over(x.shape(), spatial_option(options, "ksize"), pool_3d_stepping(options));
  call.set_output(apply(op::Pool{kind, window}, {x}));
}

void check_fully_connected(const Operator& source) {
  check_fused<schema::FullyConnectedOptions>(source);
  const auto& options = source.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != schema::FullyConnectedOptionsWeightsFormat::DEFAULT) {
    unsupported("the weights are shuffled; only the DEFAULT format is supported");
  }
  if (length_of(options.quant_spec()) > 0) {
    unsupported("it has a quant_spec; only the tensors' own quantisation is supported");
  }
}

void fully_connected(const Call& call) {
  const Value weights = call.matrix(1, 0);
  require_rank(weights, 2, "the weight matrix");
  Value x = call.stored(0);
  if (!call.options<schema::FullyConnectedOptions>().keep_num_dims()) {
    x = reshape(x, {-1, weights.dim(1)});
  }
  call.set_activated<schema::FullyConnectedOptions>(
      linear(to_real(x, call.source.input(0)), weights, call.bias(2, 0, 1)));
}

/// An int32 result holds the sums of the stored values: LiteRT applies no scale or zero point.
Value integer_sums(Value a, Value b) {
  const auto zeros = [&](const Shape& shape) {
    return full(a.graph(), {DataType::int32, shape}, 0);
  };
  return apply(op::IntegerMatMul{}, {a, b, zeros({}), zeros({b.dim(-1)})});
}

void batch_matmul(const Call& call) {
  const auto& options = call.options<schema::BatchMatMulOptions>();
  const Value a = options.adj_x() ? move_axis(call.stored(0), -1, -2) : call.stored(0);
  if (is_8_bit(a.dtype()) && call.output_type() == DataType::int32) {
    const Value b = options.adj_y() ? move_axis(call.stored(1), -1, -2) : call.stored(1);
    return call.set_stored(integer_sums(a, b));
  }
  const Value b = call.weights(1, 0);
  call.set_output(apply(op::MatMul{options.adj_y()}, {to_real(a, call.source.input(0)), b}));
}

constexpr std::string_view hybrid_note = "With 8-bit weights and a float input, computes in float.";

constexpr Definition convolution_table[] = {
    {"AVERAGE_POOL_2D", pool_2d<op::PoolKind::average>, check_window<schema::Pool2DOptions>},
    {"BATCH_MATMUL", batch_matmul, nullptr, hybrid_note},
    {"CONV_2D", conv_2d, check_window<schema::Conv2DOptions>, hybrid_note},
    {"CONV_3D", conv_3d, check_window<schema::Conv3DOptions>},
    {"CONV_3D_TRANSPOSE", conv_3d_transpose, check_window<schema::Conv3DOptions>},
    {"DEPTHWISE_CONV_2D", depthwise_conv_2d, check_window<schema::DepthwiseConv2DOptions>,
     hybrid_note},
    {"FULLY_CONNECTED", fully_connected, check_fully_connected,
     "No shuffled weights. A large hybrid layer rounds its input to 8 bits on `cpu`."},
    {"L2_POOL_2D", l2_pool_2d, check_window<schema::Pool2DOptions>},
    {"MAX_POOL_2D", pool_2d<op::PoolKind::max>, check_window<schema::Pool2DOptions>},
    {"TRANSPOSE_CONV", transpose_conv, check_window<schema::TransposeConvOptions>, hybrid_note},
    {.name = "AveragePool3D",
     .lower = pool_3d<op::PoolKind::average>,
     .check = check_pool_3d,
     .limits = "Custom. NDHWC only.",
     .custom = true},
    {.name = "MaxPool3D",
     .lower = pool_3d<op::PoolKind::max>,
     .check = check_pool_3d,
     .limits = "Custom. NDHWC only.",
     .custom = true},
};

}  // namespace

Family convolution_operators() { return convolution_table; }

}  // namespace ulna::tflite

#include "formats/onnx/operators/quantization.hpp"

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/dynamic_encoding.hpp"
#include "formats/onnx/operators/convolution.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"
#include "ops/dequantize_blocks.hpp"
#include "ops/integer.hpp"
#include "ops/quantize.hpp"

namespace ulna::onnx {
namespace {

Value zero_point_or_zeros(Value zero_point, Value scale, DataType dtype) {
  return zero_point ? zero_point : full(scale.graph(), {dtype, scale.shape()}, 0);
}

void require_blocks(Value parameter, Value x, int64_t axis, int64_t block) {
  Shape blocks = x.shape();
  require(block > 0, "block_size is {}, but must not be negative", block);
  blocks[normalize_axis(axis, x.rank())] = ceil_div(x.dim(axis), block);
  require(parameter.shape() == blocks, "a scale or zero point {} must have the shape {}",
          parameter.type(), blocks);
}

/// Repeats each of a blocked parameter's elements along the axis, to give it the shape of x.
Value unblock(Value parameter, Value x, int64_t axis, int64_t block) {
  require_blocks(parameter, x, axis, block);
  const Value positions = iota(x.graph(), DataType::int64, x.dim(axis));
  return gather(parameter, positions / block, axis);
}

bool is_blocked(const Call& call) {
  return call.node.integer("block_size", 0) != 0 && call.input(1).rank() > 0;
}

Value lower_dynamic_quantize(const Call& call) {
  const Quantized y = quantize_dynamically(call.input(0));
  return call.set_outputs({y.values, y.scale, y.zero_point});
}

Value lower_qlinear_conv(const Call& call) {
  const Quantized x = quantized_input(call, 0);
  const Quantized weights = quantized_input(call, 3);
  const Value y = convolve(conv_of(call.node, x.values, weights.values), x.real(1), weights.real(0),
                           real_bias(call.input(8), x.scale, weights.scale));
  return quantized_output(call, y, 6, x.values.dtype());
}

/// The parameters of a matrix are one pair, a vector along `axis`, or already shaped to broadcast.
Value real_matrix(const Quantized& matrix, int64_t axis) {
  if (matrix.scale.rank() < 2) {
    return matrix.real(axis);
  }
  return apply(op::Dequantize{},
               {matrix.values, cast(matrix.scale, DataType::float32), matrix.zero_point});
}

Value lower_qlinear_matmul(const Call& call) {
  const Value y =
      matmul(real_matrix(quantized_input(call, 0), -2), real_matrix(quantized_input(call, 3), -1));
  return quantized_output(call, y, 6, call.input(0).dtype());
}

/// An optional zero point in the form that integer ops take.
Value int32_zero_point(Value zero_point, Graph& graph, const Shape& shape) {
  if (!zero_point) {
    return full(graph, {DataType::int32, shape}, 0);
  }
  const Value wide = cast(zero_point, DataType::int32);
  return broadcast_to(wide.count() == 1 ? reshape(wide, {}) : wide, shape);
}

Value lower_conv_integer(const Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  return channels_first(apply(
      op::IntegerConv{conv_of(call.node, x, weights)},
      {channels_last(x), channels_last(weights), int32_zero_point(call.input(2), call.graph(), {}),
       int32_zero_point(call.input(3), call.graph(), {weights.dim(0)})}));
}

/// (a - a_zero) @ (b - b_zero) as int32. The zero points are optional.
Value integer_matmul(Value a, Value b, Value a_zero, Value b_zero) {
  Graph& graph = a.graph();
  const bool zeros_fit = (!a_zero || a_zero.count() == 1) && (!b_zero || b_zero.rank() < 2);
  if (a.rank() >= 2 && b.rank() >= 2 && zeros_fit) {
    return apply(op::IntegerMatMul{}, {a, b, int32_zero_point(a_zero, graph, {}),
                                       int32_zero_point(b_zero, graph, {b.dim(-1)})});
  }
  const auto centred = [](Value x, Value zero) {
    return zero ? cast(x, DataType::int32) - cast(zero, DataType::int32) : cast(x, DataType::int32);
  };
  const bool is_per_row = a_zero && a_zero.rank() == 1 && a.rank() >= 2;
  return matmul(centred(a, is_per_row ? unsqueeze(a_zero, {1}) : a_zero), centred(b, b_zero));
}

Value lower_matmul_integer(const Call& call) {
  return integer_matmul(call.input(0), call.input(1), call.input(2), call.input(3));
}

// `saturate` bears only on float8 types, which are refused.
constexpr Operator quantization_table[] = {
    {"ConvInteger", lower_conv_integer, conv_attributes, "1 to 3 spatial axes."},
    {"DequantizeLinear", lower_dequantize_linear, "axis block_size output_dtype",
     "2- and 4-bit integers only as constants."},
    {"DynamicQuantizeLinear", lower_dynamic_quantize},
    {"MatMulInteger", lower_matmul_integer},
    {"QLinearConv", lower_qlinear_conv, conv_attributes, "1 to 3 spatial axes."},
    {"QLinearMatMul", lower_qlinear_matmul},
    {"QuantizeLinear", lower_quantize_linear,
     "axis block_size output_dtype precision=0|1|10 saturate", "To 8- and 16-bit integers."},
};

}  // namespace

Value Quantized::real(int64_t axis) const {
  return dequantize(values, cast(scale, DataType::float32),
                    zero_point_or_zeros(zero_point, scale, values.dtype()), axis);
}

Quantized quantized_input(const Call& call, size_t first) {
  return {call.input(first), call.input(first + 1), call.input(first + 2)};
}

Value quantized_output(const Call& call, Value y, size_t scale_index, DataType dtype) {
  const Value scale = cast(call.input(scale_index), DataType::float32);
  require(scale.count() == 1, "the output's scale {} must have one element", scale.type());
  return quantize(y, scale, zero_point_or_zeros(call.input(scale_index + 1), scale, dtype));
}

Value real_bias(Value bias, Value input_scale, Value weight_scale) {
  return bias ? Quantized{bias, input_scale * weight_scale, {}}.real(-1) : bias;
}

Quantized quantize_dynamically(Value x) {
  const Values encoding = dynamic_encoding(x);
  return {quantize(x, encoding[0], encoding[1]), encoding[0], encoding[1]};
}

Value real_matmul(const Quantized& a, const Quantized& b, Value bias) {
  const Value sums = integer_matmul(a.values, b.values, a.zero_point, b.zero_point);
  const Value a_scale =
      a.scale.rank() == 1 && a.scale.count() > 1 ? unsqueeze(a.scale, {1}) : a.scale;
  const Value y =
      cast(cast(sums, DataType::float32) * (widened(a_scale) * widened(b.scale)), b.scale.dtype());
  return bias ? y + bias : y;
}

Value dequantize_in_blocks(const Quantized& x, int64_t axis, int64_t block) {
  const Value zero_point = zero_point_or_zeros(x.zero_point, x.scale, x.values.dtype());
  const bool are_weights = x.values.constant() && x.scale.constant() && zero_point.constant() &&
                           is_8_bit(x.values.dtype()) && zero_point.dtype() == x.values.dtype() &&
                           x.values.count() > 0;
  if (!are_weights) {
    return cast(apply(op::Dequantize{}, {x.values, unblock(widened(x.scale), x.values, axis, block),
                                         unblock(zero_point, x.values, axis, block)}),
                x.scale.dtype());
  }
  require_blocks(x.scale, x.values, axis, block);
  require_blocks(zero_point, x.values, axis, block);
  const auto as_rows = [&](Value tensor) {
    return reshape(move_axis(tensor, axis, -1), {-1, tensor.dim(axis)});
  };
  const Value rows =
      apply(op::DequantizeBlocks{x.values.dim(axis), block},
            {as_rows(x.values), as_rows(x.scale), x.zero_point ? as_rows(zero_point) : Value()});
  return move_axis(reshape(rows, move_axis(x.values, axis, -1).shape()), -1, axis);
}

Value lower_quantize_linear(const Call& call) {
  const BoundNode& node = call.node;
  const DataType dtype =
      node.dtype("output_dtype", call.input(2) ? call.input(2).dtype() : DataType::uint8);
  Value x = cast(call.input(0), DataType::float32);
  Value scale = cast(call.input(1), DataType::float32);
  Value zero_point = zero_point_or_zeros(call.input(2), scale, dtype);
  require(zero_point.dtype() == dtype, "output_dtype is {}, but the zero point is {}", dtype,
          zero_point.dtype());
  if (is_blocked(call)) {
    scale = unblock(scale, x, node.integer("axis", 1), node.integer("block_size"));
    zero_point = unblock(zero_point, x, node.integer("axis", 1), node.integer("block_size"));
  } else if (node.dtype("precision", DataType::float32) == DataType::float32) {
    return quantize(x, scale, zero_point, node.integer("axis", 1));
  } else if (scale.count() > 1) {
    scale = along_axis(scale, node.integer("axis", 1), x.rank());
    zero_point = reshape(zero_point, scale.shape());
  }
  if (const DataType narrow = node.dtype("precision", DataType::float32); is_16_bit_float(narrow)) {
    x = widened(cast(x, narrow) / cast(scale, narrow));
    scale = full(call.graph(), scale.type(), 1);
  }
  return apply(op::Quantize{}, {x, scale, zero_point});
}

Value lower_dequantize_linear(const Call& call) {
  Quantized x = quantized_input(call, 0);
  const DataType dtype = call.node.dtype("output_dtype", x.scale.dtype());
  if (!is_blocked(call)) {
    return cast(x.real(call.node.integer("axis", 1)), dtype);
  }
  x.scale = dtype == x.scale.dtype() ? x.scale : widened(x.scale);
  return cast(
      dequantize_in_blocks(x, call.node.integer("axis", 1), call.node.integer("block_size")),
      dtype);
}

Operators quantization_operators() { return quantization_table; }

}  // namespace ulna::onnx

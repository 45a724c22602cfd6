#pragma once

#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/op.hpp"
#include "ops/pool.hpp"

namespace ulna::op {

// Ops on quantised tensors. Each has one formula, which every backend follows to the bit: integer
// sums are exact, and each float32 step is rounded on its own, never fused with the next.

/// The last step of every integer op: from a float32, measured in steps of the output's scale, to
///   round_half_even(clamp(value, min - zero_point, max - zero_point)) + zero_point.
/// NaN gives `min`.
struct Requantize {
  DataType dtype = DataType::int8;
  int32_t zero_point = 0;
  /// Within the type's range, and narrower where an activation is folded in.
  int32_t min = -128;
  int32_t max = 127;

  int32_t operator()(float value) const;
  bool operator==(const Requantize& other) const = default;

  void attributes(Attributes& visit) const {
    visit("dtype", dtype);
    visit("zero_point", zero_point);
    visit("min", min);
    visit("max", max);
  }
};

/// The operands of IntegerConv and IntegerMatMul.
namespace integer_operand {
enum : size_t {
  input,         ///< int8, uint8 or int16.
  weights,       ///< int8 or uint8; for a MatMul, also int16.
  input_zero,    ///< int32, a scalar.
  weight_zeros,  ///< int32, one for each output channel.
  bias,          ///< Optional: int32 or int64, one for each output channel.
  multipliers,   ///< Optional: float32, one for each output channel.
};
}

/// sum = bias + Conv(x - input_zero, w - weight_zeros), and y = output(float32(sum) * multiplier).
/// Without multipliers, y is the sum itself, as int32.
struct IntegerConv {
  static constexpr std::string_view name = "IntegerConv";
  static constexpr OpId id = OpId::integer_conv;
  Conv conv;
  Requantize output{};

  void attributes(Attributes& visit) const {
    visit("conv", conv);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// As IntegerConv, with MatMul's sum. Its output channels are the N columns.
struct IntegerMatMul {
  static constexpr std::string_view name = "IntegerMatMul";
  static constexpr OpId id = OpId::integer_matmul;
  MatMul matmul;
  Requantize output{};

  void attributes(Attributes& visit) const {
    visit("matmul", matmul);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = output((a - a_zero) * a_multiplier + (b - b_zero) * b_multiplier), broadcast. A negative
/// multiplier subtracts. Operands: a and b, each int8, uint8 or int16.
struct IntegerAdd {
  static constexpr std::string_view name = "IntegerAdd";
  static constexpr OpId id = OpId::integer_add;
  int32_t a_zero;
  float a_multiplier;
  int32_t b_zero;
  float b_multiplier;
  Requantize output;

  void attributes(Attributes& visit) const {
    visit("a_zero", a_zero);
    visit("a_multiplier", a_multiplier);
    visit("b_zero", b_zero);
    visit("b_multiplier", b_multiplier);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = output(float32((a - a_zero) * (b - b_zero)) * multiplier), broadcast.
struct IntegerMultiply {
  static constexpr std::string_view name = "IntegerMultiply";
  static constexpr OpId id = OpId::integer_multiply;
  int32_t a_zero;
  int32_t b_zero;
  float multiplier;
  Requantize output;

  void attributes(Attributes& visit) const {
    visit("a_zero", a_zero);
    visit("b_zero", b_zero);
    visit("multiplier", multiplier);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = output(float32(sum of (x - input_zero) over the window) * (multiplier / float32(divisor))),
/// with the window and divisor of an average Pool.
struct IntegerPool {
  static constexpr std::string_view name = "IntegerPool";
  static constexpr OpId id = OpId::integer_pool;
  Pool pool;
  int32_t input_zero;
  float multiplier;
  Requantize output;

  void attributes(Attributes& visit) const {
    visit("pool", pool);
    visit("input_zero", input_zero);
    visit("multiplier", multiplier);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = output(float32(sum of (x - input_zero) over the axes) * multiplier). The axes stay with size
/// 1. A mean has its divisor in the multiplier.
struct IntegerReduce {
  static constexpr std::string_view name = "IntegerReduce";
  static constexpr OpId id = OpId::integer_reduce;
  Dims axes;
  int32_t input_zero;
  float multiplier;
  Requantize output;

  void attributes(Attributes& visit) const {
    visit("axes", axes);
    visit("input_zero", input_zero);
    visit("multiplier", multiplier);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// Resizes x [N, H, W, C] along both spatial axes, with tables as for Resize:
///   c(h) = sum over t of column_weights[j, t] * (x[h, column_indices[j, t]] - input_zero)
///   y[i, j] = output(multiplier * sum over t of row_weights[i, t] * c(row_indices[i, t]))
/// Both sums are in float32, in the order of t.
/// Operands: x, row_indices, row_weights, column_indices, column_weights.
struct IntegerResize {
  static constexpr std::string_view name = "IntegerResize";
  static constexpr OpId id = OpId::integer_resize;
  int32_t input_zero;
  float multiplier;
  Requantize output;

  void attributes(Attributes& visit) const {
    visit("input_zero", input_zero);
    visit("multiplier", multiplier);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// Along the last axis, e = table[max - x] and y = output(float32(e) * (multiplier / float32(sum of
/// e))). The table holds the exponential in fixed point, so that the sum is exact in any order.
/// Operands: x (8-bit), table (int32 [256], not negative, and positive at 0).
struct IntegerSoftmax {
  static constexpr std::string_view name = "IntegerSoftmax";
  static constexpr OpId id = OpId::integer_softmax;
  float multiplier;
  Requantize output;

  void attributes(Attributes& visit) const {
    visit("multiplier", multiplier);
    visit("output", output);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

#pragma once

#include "builder/builder.hpp"
#include "formats/onnx/call.hpp"

namespace ulna::onnx {

template <op::UnaryKind kind>
Value lower_unary(const Call& call) {
  return unary(kind, call.input(0));
}

template <op::BinaryKind kind>
Value lower_binary(const Call& call) {
  return binary(kind, call.input(0), call.input(1));
}

inline Value both(Value a, Value b) { return binary(op::BinaryKind::bitwise_and, a, b); }

inline Value at_most(Value a, Value b) { return binary(op::BinaryKind::less_equal, a, b); }

/// 0 <= x < end
inline Value is_within(Value x, int64_t end) {
  return both(at_most(scalar_like(x, 0), x), less(x, scalar_like(x, end)));
}

/// x where the condition holds, and a fixed number elsewhere.
inline Value select_or(Value condition, Value x, double otherwise) {
  return select(condition, x, scalar_like(x, otherwise));
}

/// 16-bit floats as float32, for steps whose intermediate results would overflow or lose too much.
inline Value widened(Value x) {
  return is_16_bit_float(x.dtype()) ? cast(x, DataType::float32) : x;
}

}  // namespace ulna::onnx

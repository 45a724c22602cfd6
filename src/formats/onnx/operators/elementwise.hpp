#pragma once

#include "builder/composites.hpp"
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

/// 16-bit floats as float32, for steps whose intermediate results would overflow or lose too much.
inline Value widened(Value x) {
  return is_16_bit_float(x.dtype()) ? cast(x, DataType::float32) : x;
}

}  // namespace ulna::onnx

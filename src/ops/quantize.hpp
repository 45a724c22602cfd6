#pragma once

#include "ops/op.hpp"

namespace ulna::op {

// The scale (float32) and the zero point (of the integer type) are operands with one shape. They
// broadcast against x: scalars for a whole tensor, or shaped like [C, 1, 1, 1] for channels.

/// y = saturate(round_half_even(x / scale) + zero_point), divided in float32. NaN gives the zero
/// point. Operands: x (float32), scale, zero_point.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  static constexpr OpId id = OpId::quantize;

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = float32(x - zero_point) * scale. Operands: x, scale, zero_point.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  static constexpr OpId id = OpId::dequantize;

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// The uint8 encoding that just covers x and zero:
///
///   low = min(x, 0),  high = max(x, 0),  scale = (high - low) / 255, or 1 unless low < high
///   zero_point = -low, quantised with that scale
///
/// Operand: x (float32, not empty). Results: the scale and the zero point, as scalars.
struct DynamicEncoding {
  static constexpr std::string_view name = "DynamicEncoding";
  static constexpr OpId id = OpId::dynamic_encoding;

  /// Writes the results for an x with these extremes, which are NaN if any element is.
  static void cover(float least, float greatest, float* scale, uint8_t* zero_point);

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = table[the bits of x, as unsigned]. Operands: x (8-bit), table ([256], of any type).
struct Table {
  static constexpr std::string_view name = "Table";
  static constexpr OpId id = OpId::table;

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// The real weights that a matrix of levels stands for, with parameters for each block of a row:
///
///   y[n, k] = (level[n, k] - zero_point[n, k / block]) * scale[n, k / block]
///
/// It computes in float32, and gives [N, depth] of the scales' type. With constant operands it is
/// only ever a recipe, which lets a backend keep the weights as they are stored.
struct DequantizeBlocks {
  static constexpr std::string_view name = "DequantizeBlocks";
  static constexpr OpId id = OpId::dequantize_blocks;

  enum Operand : size_t {
    /// With 8 bits, int8 or uint8 [N, depth or more]. With 2 or 4, uint8 [N, enough bytes], where
    /// each byte has several unsigned levels.
    levels,
    /// Floats, [N, blocks]. The last block of a row may be short.
    scales,
    /// Optional: numbers of any type, shaped as the scales.
    zero_points,
    /// Optional, for 4 bits: float32 [16], the number that takes the place of each level.
    table,
  };

  int64_t depth;
  int64_t block;
  int bits = 8;
  /// For all blocks, if they have none of their own.
  int zero_point = 0;
  /// For 4 bits: whether a byte's first level is in its high half, and not its low one.
  bool high_first = false;
  /// Whether the model lets a product with these weights round its other operand to 8 bits. That is
  /// up to the backend, so it changes no plain evaluation.
  bool allows_rounded_input = false;

  void attributes(Attributes& visit) const;
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

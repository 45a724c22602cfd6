#pragma once

#include "backends/cpu/kernels/depthwise.hpp"

namespace ulna::cpu {

/// A quad is a byte from each of four input lines, at one pixel and channel.
constexpr int64_t quad_lines = 4;

/// What `DepthwiseArgs` lacks for inputs and weights that stay bytes. There the weights are
/// [vector of channels][term][line of the pass][lanes] quads, and the results are bytes too.
struct QuadArgs {
  /// The output lines that one pass makes from the same quads: one, or two if not dilated.
  int lines_per_pass;
  /// How many quads it takes to cover the input lines of a pass.
  int64_t planes;
  /// A sum has a term for each part, plane and column of the window, in that order. Weights that
  /// int8 cannot hold are the sum of two parts.
  int64_t parts;
  /// The output columns of a pass.
  int64_t columns_per_pass;
  /// How many neighbouring pixels to take as one, so as to fill whole vectors. The arrays by
  /// channel repeat that often. Above one it must divide both counts of columns, the stride across
  /// must be one, and the output's pixels must be adjacent.
  int64_t fold;
  /// XORed with an input, it gives the type that `GemmKernels::signed_bytes` names.
  uint8_t flip;
  /// The input's zero point, before that.
  uint8_t padding;
  /// Scratch: an entry for each term, and planes that are this many quads apart. Each has a pass's
  /// input columns, and `quad_lines` vectors to spare.
  int64_t* term_offsets;
  int32_t* quads;
  int64_t plane_stride;
};

struct ByteDepthwiseKernels {
  /// Only for an instruction set that `has_byte_dot`.
  void (*convolve)(const DepthwiseArgs& args, const QuadArgs& quads);

  template <Isa>
  static const ByteDepthwiseKernels& of();
};

}  // namespace ulna::cpu

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/tile_epilogue.hpp"

// Kernels for weights that stay in their storage type: levels of 2, 4 or 8 bits, or 16-bit floats.
//
// The matrix is packed as *slivers* of one vector of columns. A sliver holds its whole depth as
// 32-bit words, one for each column side by side, so a product reads one stream and no sum crosses
// lanes. The levels in a word are so ordered that a shift and a mask leave a k-group of bytes:
//
//   4 bits   | k4 k0 | k5 k1 | k6 k2 | k7 k3 |      from the low byte on,
//                                                   each with its high half first
//
// 16-bit floats lie as [depth][column]. Scales and zero points lie apart, as a vector for each
// sliver and block.

namespace ulna::cpu {

/// How an element is stored. Levels are unsigned, and `table_indices` have 4 bits.
enum class Field { two_bits, four_bits, eight_bits, table_indices, float16, bfloat16 };

constexpr int bits_of(Field field) {
  constexpr int bits[] = {2, 4, 8, 4, 16, 16};
  return bits[static_cast<int>(field)];
}

/// The 2-bit levels of a word. Blocks and padded depths are multiples of this.
constexpr int64_t compact_granule = 16;

/// Scales and zero points take two bytes each where that changes none of them.
enum class FloatFormat { float32, float16, bfloat16 };

struct BlockParameters {
  /// [sliver][block][lane]. If it is null, all blocks have the value `shared`.
  const std::byte* data = nullptr;
  FloatFormat format = FloatFormat::float32;
  float shared = 0;
};

struct Slivers {
  Field field;
  /// Both padded.
  int64_t depth;
  int64_t block;
  /// Of each sliver.
  int64_t blocks;
  int64_t sliver_bytes;
  const std::byte* words = nullptr;
  BlockParameters scales{};
  BlockParameters zero_points{};
  float table[16]{};
};

/// A stretch of a row, rounded to 8 bits: x = scale * level. It is as long as the sums of 4-bit
/// levels can get in AVX2's 16-bit lanes, and as the usual block of weights.
struct RoundedGroup {
  static constexpr int size = 32;

  int8_t levels[size];
  float scale;
  /// Times a zero point, this is what that adds to the group's product.
  float negated_sum;
};

/// Columns of a result. The epilogue is at the first of them, which starts a sliver, and its bias
/// need not be padded.
struct SliverResults {
  int64_t first_column;
  int64_t columns;
  TileEpilogue epilogue;
};

/// Products of levels with rounded rows, by one kind of multiply instruction.
struct ByteProductKernels {
  /// The rows of a tile (MR).
  int tile_rows;

  void (*multiply_row)(const RoundedGroup* x, const Slivers& weights, const SliverResults& y);

  /// For at most a panel's columns, which it first spreads out to a byte for each level in
  /// `scratch`. x is [tile][group][row of the tile], with an even number of rows that can be read.
  void (*multiply_panel)(const RoundedGroup* x, int64_t rows, const Slivers& weights,
                         const SliverResults& y, std::byte* scratch);
};

struct CompactKernels {
  int lanes;
  /// Those of a GEMM's widest panel.
  int panel_slivers;

  /// Reorders vectors of words as `Slivers` has them, from the order of a file. The bits in `flip`
  /// are inverted, which makes signed levels unsigned.
  void (*arrange)(std::byte* words, int64_t vectors, Field field, uint32_t flip, bool high_first);

  /// The narrowest that holds all of these exactly.
  FloatFormat (*exact_format)(const float* values, int64_t count);
  /// For whole vectors.
  void (*store_as)(const float* values, int64_t count, FloatFormat format, std::byte* target);

  /// x has the padded depth.
  void (*multiply_row)(const float* x, const Slivers& weights, const SliverResults& y);

  /// For at most a panel's columns, which each tile of rows widens in its registers. Only for
  /// elements of 8 or 16 bits in one block, whose depth is a multiple of four up to
  /// `most_float_products`. x has two rows or more. Null where widening is too slow for that.
  void (*multiply_rows)(const float* x, int64_t rows, int64_t depth, const Slivers& weights,
                        const SliverResults& y);

  /// Writes a sliver's real values from `first` to `end` along the depth, which are multiples of
  /// the granule, as vectors that lie `stride` floats apart.
  void (*widen)(const Slivers& weights, int64_t sliver, int64_t first, int64_t end, float* target,
                int64_t stride);

  /// Writes a row's groups `stride` groups apart. The last is filled with zeros.
  void (*round_row)(const float* x, int64_t depth, RoundedGroup* groups, int64_t stride);

  /// Null where floats are as fast.
  const ByteProductKernels* (*byte_products)(Isa isa, Field field);

  /// For each group of the depth: its levels, and a scale and a zero point for each column.
  int64_t spread_panel_bytes(int64_t depth) const {
    return depth / RoundedGroup::size * panel_slivers * lanes *
           (RoundedGroup::size + 2 * int64_t{sizeof(float)});
  }

  template <Isa>
  static const CompactKernels& of();
};

}  // namespace ulna::cpu

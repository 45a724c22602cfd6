#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/tile_epilogue.hpp"

namespace ulna::cpu {

/// A GEMM advances along its depth in k-groups of four bytes: one float, two halves, bfloat16s or
/// int16 words, or four bytes. So one micro-kernel and one packed layout serve them all.
/// `byte_squares` are bytes that Arm's matrix instruction takes two k-groups at a time.
/// `small_bytes` are bytes whose weights lie within `most_small_weight` of zero.
enum class Dot { floats, words, bytes, small_bytes, byte_squares, halves, bfloats };

/// AVX2 adds two products of bytes in 16 bits, and saturates. With these weights it cannot, since
/// 2 * 255 * 64 < 2^15. Quantisers give such weights when asked to reduce their range.
constexpr int most_small_weight = 64;

/// Of two centred bytes.
constexpr int64_t largest_byte_product = 255 * 255;

constexpr int64_t k_group_bytes = 4;

/// The left operand, read where it lies. A row is an output pixel, and its depth is some runs of
/// bytes at fixed offsets from the pixel's address: the rows of a convolution's window.
struct GemmRows {
  const std::byte* data = nullptr;
  int64_t count = 0;
  /// Row r is at data + r / width * line_stride + r % width * pixel_stride.
  int64_t pixel_stride = 0;
  int64_t width = INT64_MAX;
  int64_t line_stride = 0;

  const int64_t* run_offsets = nullptr;
  int64_t run_count = 1;
  int64_t run_k_groups = 0;
  /// For bfloats: the bytes at the end of a run that only fill up its k-groups. They are read, but
  /// count as zeros, since a weight of zero would not keep a neighbour's NaN out.
  int64_t run_padding = 0;

  int64_t k_groups() const { return run_count * run_k_groups; }

  bool is_lone_run() const {
    return count == 1 && run_count == 1 && (run_offsets == nullptr || *run_offsets == 0);
  }
};

/// Cuts the rows' depth into parts of at most `most` k-groups, which are whole runs or nearly equal
/// pieces of one. Calls `body(rows of the part, its first k-group)` for each. A piece is a multiple
/// of the granule, as `most` and the runs must be.
template <class Body>
void for_each_depth_part(const GemmRows& whole, int64_t most, const Body& body,
                         int64_t granule = 1) {
  const int64_t length = whole.run_k_groups;
  const int64_t pieces = (length + most - 1) / most;
  const int64_t piece = ((length + pieces - 1) / pieces + granule - 1) / granule * granule;
  const int64_t runs = pieces == 1 ? most / length : 1;
  GemmRows part = whole;
  for (int64_t run = 0; run < whole.run_count; run += runs) {
    part.run_offsets = whole.run_offsets == nullptr ? nullptr : whole.run_offsets + run;
    part.run_count = whole.run_count - run < runs ? whole.run_count - run : runs;
    for (int64_t k = 0; k < length; k += piece) {
      part.data = whole.data + k * k_group_bytes;
      part.run_k_groups = length - k < piece ? length - k : piece;
      part.run_padding = length - k <= piece ? whole.run_padding : 0;
      body(part, run * length + k);
    }
  }
}

/// The right operand, packed as panels of columns. A panel is [k-group][column], and the last one
/// is only as many vectors wide as it needs to be.
struct GemmPanels {
  const std::byte* data = nullptr;
  int64_t columns = 0;
  int64_t panel_columns = 0;
  /// The depth as packed, and where in it to start.
  int64_t k_groups = 0;
  int64_t first_k_group = 0;
  /// Optional: the panel that is needed after the last of these. While one panel is in use the next
  /// is prefetched, which hides most of the time that weights take to come from memory.
  const std::byte* next = nullptr;
  /// Whether words are stored as int8. Only for a lone run.
  bool is_narrow = false;
  /// For `small_bytes`: what `GemmKernels::find_joins` gave for each panel in turn, and one byte
  /// more.
  const uint8_t* joins = nullptr;
};

struct GemmArgs {
  GemmRows rows;
  GemmPanels panels;
  TileEpilogue epilogue;
  /// Optional, for integers: added to every sum of a row.
  const int32_t* row_terms = nullptr;
};

struct GemmKernels {
  using Gemm = void (*)(const GemmArgs& args);

  struct Form {
    Gemm gemm = nullptr;
    /// Optional: reorders a panel in place, once it is packed.
    void (*arrange)(std::byte* panel, int64_t k_groups, int64_t vectors) = nullptr;
    /// A run is a multiple of this many k-groups.
    int k_granule = 1;
  };

  int lanes;
  /// The vectors of the widest panel, whose columns are NR.
  int panel_vectors;
  /// The rows of a tile (MR), in such a panel and in a narrower one.
  int full_mr;
  int narrow_mr;
  /// By Dot. All after words need what `Isa` says of the processor.
  Form forms[7];
  /// Whether the left operand's bytes are int8 or uint8. The right one's are int8.
  bool signed_bytes;

  /// terms[r] = factor * the sum of row r's bytes, of which each run has `run_bytes` real ones.
  void (*sum_rows)(const GemmRows& rows, int64_t run_bytes, int32_t factor, int32_t* terms);

  /// For a panel of `small_bytes`: whether each k-group's products can be added to the next one's
  /// in 16 bits. That saves a quarter of the multiplies, and nearly all trained weights allow it.
  void (*find_joins)(const std::byte* panel, int64_t k_groups, int64_t vectors,
                     uint8_t* joins) = nullptr;

  const Form& form(Dot dot) const { return forms[static_cast<int>(dot)]; }
  void arrange(Dot dot, std::byte* panel, int64_t k_groups, int64_t columns) const {
    if (form(dot).arrange != nullptr) {
      form(dot).arrange(panel, k_groups, (columns + lanes - 1) / lanes);
    }
  }
  Gemm operator[](Dot dot) const { return form(dot).gemm; }

  template <Isa>
  static const GemmKernels& of();
};

}  // namespace ulna::cpu

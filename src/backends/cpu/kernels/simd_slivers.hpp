#pragma once

#include "backends/cpu/kernels/compact.hpp"
#include "backends/cpu/kernels/simd_epilogue.hpp"

// Reading the slivers of compact.hpp.

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int slivers_per_panel = panel_vectors;

ULNA_INLINE F32 widen_bfloats(const std::byte* source) {
  return bits_as<F32>(bits_as<U32>(widen(reinterpret_cast<const int16_t*>(source))) << 16);
}

/// Yields the scales, or the zero points, of one block after another, for several slivers.
template <int Ways>
class ParameterReader {
 public:
  ULNA_INLINE ParameterReader(const BlockParameters& parameters, const int64_t (&first)[Ways])
      : parameters_(parameters) {
    const int64_t bytes =
        parameters.format == FloatFormat::float32 ? vector_bytes : vector_bytes / 2;
    ULNA_UNROLL
    for (int way = 0; way < Ways; ++way) {
      offsets_[way] = first[way] * bytes;
      values[way] = splat(parameters.shared);
    }
  }

  ULNA_INLINE void advance() {
    const auto take = [&](int bytes, const auto& widen) ULNA_LAMBDA {
      ULNA_UNROLL
      for (int way = 0; way < Ways; ++way) {
        values[way] = widen(parameters_.data + offsets_[way]);
      }
      parameters_.data += bytes;
    };
    if (parameters_.data == nullptr) {
      return;
    }
    if (parameters_.format == FloatFormat::float32) {
      take(vector_bytes, [](const std::byte* floats) ULNA_LAMBDA { return read<F32>(floats); });
    } else if (parameters_.format == FloatFormat::bfloat16) {
      take(vector_bytes / 2,
           [](const std::byte* bfloats) ULNA_LAMBDA { return widen_bfloats(bfloats); });
    } else {
      take(vector_bytes / 2, [](const std::byte* halves) ULNA_LAMBDA {
        return widen_halves(reinterpret_cast<const uint16_t*>(halves));
      });
    }
  }

  F32 values[Ways];

 private:
  BlockParameters parameters_;
  int64_t offsets_[Ways];
};

/// Where several slivers start, which are read side by side.
template <int Ways>
struct SliverStarts {
  /// Those that would come after `last` repeat it.
  ULNA_INLINE SliverStarts(const Slivers& weights, int64_t first, int64_t distance, int64_t last,
                           int64_t block = 0) {
    ULNA_UNROLL
    for (int way = 0; way < Ways; ++way) {
      const int64_t sliver = first + way * distance < last ? first + way * distance : last;
      words[way] = weights.words + sliver * weights.sliver_bytes;
      blocks[way] = sliver * weights.blocks + block;
    }
  }

  const std::byte* words[Ways];
  int64_t blocks[Ways];
};

/// Stores sums [row][sliver], for `count` slivers that lie `distance` columns apart. `first_column`
/// counts from the first of y, and those past its last are dropped.
[[gnu::noinline]] inline void finish_slivers(const F32* sums, int count, const SliverResults& y,
                                             int64_t first_row, int64_t rows, int64_t first_column,
                                             int64_t distance) {
  const TileEpilogue epilogue = y.epilogue;  // No store can change a copy.
  const auto* bias = static_cast<const float*>(epilogue.bias);
  int64_t column = first_column;
  for (int i = 0; i < count && column < y.columns; ++i, column += distance) {
    const auto finish = [&](int size) ULNA_LAMBDA {
      const F32 start = bias != nullptr ? load(bias + column, size) : F32{};
      for (int64_t r = 0; r < rows; ++r) {
        const F32 tile[1][1] = {{start + sums[r * count + i]}};
        finish_real(tile, epilogue, {first_row + r, column, 1, size});
      }
    };
    if (column + lanes <= y.columns) {
      finish(lanes);
    } else {
      finish(static_cast<int>(y.columns - column));
    }
  }
}

/// Has `sum(starts, totals)` add up all slivers for one row. They are dealt out in `Ways` long
/// runs, since a core draws half as much again from memory with four streams as with one. Its own
/// prefetcher follows them, and does better without help.
template <int Ways, class Sum>
ULNA_INLINE void multiply_in_streams(const Slivers& weights, const SliverResults& y,
                                     const Sum& sum) {
  const int64_t first = y.first_column / lanes;
  const int64_t count = (y.columns + lanes - 1) / lanes;
  const int64_t run = (count + Ways - 1) / Ways;
  for (int64_t i = 0; i < run; ++i) {
    F32 totals[Ways] = {};
    sum(SliverStarts<Ways>(weights, first + i, run, first + count - 1), totals);
    F32 stored[Ways];  // The totals stay in registers only if nothing points to them.
    ULNA_UNROLL
    for (int way = 0; way < Ways; ++way) {
      stored[way] = totals[way];
    }
    finish_slivers(stored, Ways, y, 0, 1, i * lanes, run * lanes);
  }
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#pragma once

#include "backends/cpu/kernels/simd_dots.hpp"
#include "backends/cpu/kernels/simd_tile.hpp"

// A GEMM with one row. A panel alone has too few sums for it to cover the latency, so it takes
// several panels at once, or deals one panel's k-groups out to several sets of sums.

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// Adds one k-group of a panel. With `Narrow`, its words are stored as int8.
template <class Dot, bool Narrow, int Vectors>
ULNA_INLINE void add_to_row(typename Dot::Sum (&sums)[1][Vectors], const std::byte* data,
                            const std::byte* panel, int64_t k) {
  const std::byte* const row[] = {data};
  if constexpr (Narrow) {
    const auto* bytes = reinterpret_cast<const int8_t*>(panel);
    I16 words[Vectors];
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      words[v] = widen_to_words(bytes + (k * Vectors + v) * 2 * lanes);
    }
    Dot::template add<1>(sums, row, k * k_group_bytes, reinterpret_cast<const std::byte*>(words));
  } else {
    Dot::template add<1>(sums, row, k * k_group_bytes, panel + k * Vectors * vector_bytes);
  }
}

/// Weights come from memory faster as several streams, if each is long enough for the prefetcher.
constexpr int64_t least_stream_bytes = 16 << 10;

/// One panel, whose k-groups go to four sets: in turn, or a quarter of a deep panel to each.
template <class Dot, int Vectors, bool Narrow>
[[gnu::noinline]] void multiply_row(const GemmArgs& args, const std::byte* panel, int64_t column,
                                    int last_lanes) {
  using Sum = typename Dot::Sum;
  constexpr int sets = 4;
  const TilePlace place{0, column, 1, last_lanes};
  Sum sums[sets][1][Vectors] = {};
  take_starts(sums[0], args, place, [](Sum& sum, Sum start) ULNA_LAMBDA { sum = start; });
  const int64_t part = args.rows.run_k_groups / sets;
  const bool in_streams = part * Vectors * vector_bytes / (Narrow ? 2 : 1) >= least_stream_bytes;
  const int64_t set_stride = in_streams ? part : 1;
  const int64_t step = in_streams ? 1 : sets;
  for (int64_t k = 0; k < part * step; k += step) {
    // g++ would not unroll a loop over the array itself, and would keep the sums in memory.
    ULNA_UNROLL
    for (int set = 0; set < sets; ++set) {
      add_to_row<Dot, Narrow>(sums[set], args.rows.data, panel, k + set * set_stride);
    }
  }
  for (int64_t k = part * sets; k < args.rows.run_k_groups; ++k) {
    add_to_row<Dot, Narrow>(sums[0], args.rows.data, panel, k);
  }
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Sum others = add_sums(sums[1][0][v], add_sums(sums[2][0][v], sums[3][0][v]));
    sums[0][0][v] = add_sums(sums[0][0][v], others);
  }
  finish_tile(sums[0], args.epilogue, place);
}

/// As many groups of whole panels as there are, which spares most of the work round each panel.
/// Returns the columns that it did.
///
/// It is for integers only. Floats would round differently in a group and outside, and so depend on
/// how threads share the columns.
template <class Dot, bool Narrow = false>
[[gnu::noinline]] int64_t multiply_row_by_groups(const GemmArgs& args, int64_t panel_bytes) {
  if constexpr (std::is_same_v<Dot, WordDot> && !Narrow) {
    if (args.panels.is_narrow) {
      return multiply_row_by_groups<Dot, true>(args, panel_bytes);
    }
  }
  constexpr int group_vectors = 8;
  constexpr int panels = group_vectors / panel_vectors;
  const bool are_full = args.panels.panel_columns == panel_vectors * lanes;
  const std::byte* first =
      args.panels.data + args.panels.first_k_group * panel_vectors * vector_bytes;
  int64_t column = 0;
  for (; are_full && column + group_vectors * lanes <= args.panels.columns;
       column += group_vectors * lanes, first += panels * panel_bytes) {
    I32 sums[panels][1][panel_vectors] = {};
    for (int64_t k = 0; k < args.rows.run_k_groups; ++k) {
      ULNA_UNROLL
      for (int panel = 0; panel < panels; ++panel) {
        add_to_row<Dot, Narrow>(sums[panel], args.rows.data, first + panel * panel_bytes, k);
      }
    }
    I32 tile[1][group_vectors];
    ULNA_UNROLL
    for (int v = 0; v < group_vectors; ++v) {
      tile[0][v] = sums[v / panel_vectors][0][v % panel_vectors];
    }
    const TilePlace place{0, column, 1, lanes};
    take_starts(tile, args, place,
                [](I32& sum, I32 start) ULNA_LAMBDA { sum = add_sums(sum, start); });
    finish_sums(tile, args.epilogue, place);
  }
  return column;
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

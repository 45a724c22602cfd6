// The GEMM kernel: C = epilogue(bias + A * B), for floats and integers of every width alike.
//
// B is packed as panels of NR columns (see panels.hpp). A is read where it lies, through one
// pointer for each row. The micro-kernel keeps a tile of MR x NR sums in registers:
//
//   for each panel of B                                    gemm
//     for each tile of MR rows of A                        multiply_tiles
//       sums = bias
//       for each run of the depth, and each k-group in it  add_depth
//         load the k-group of NR columns                   Dot::add
//         for each row: sums[row] += its k-group * those
//       store epilogue(sums)                               finish_tile
//
// A tile makes MR * NR / lanes multiply-adds of MR + NR / lanes loads, so the largest that fits the
// registers keeps the multipliers busy: 6 x 64 on AVX-512, 6 x 16 on AVX2 and NEON. The panel is
// read in order, and stays in the cache for all tiles. The scheme is that of Goto and van de Geijn,
// less the packing of A, which in a network is new in each run and meets few columns.
//
// A lone row goes to simd_lone_row.hpp.

#include "backends/cpu/kernels/gemm.hpp"

#include "backends/cpu/kernels/simd_deep_gemm.hpp"
#include "backends/cpu/kernels/simd_dots.hpp"
#include "backends/cpu/kernels/simd_lone_row.hpp"
#include "backends/cpu/kernels/simd_rows.hpp"
#include "backends/cpu/kernels/simd_tile.hpp"

namespace ulna::cpu {
namespace {

/// The rows of a tile that is this many vectors wide. NEON keeps a vector for each row too.
template <class Dot>
constexpr int mr_of(int vectors) {
  if constexpr (requires { Dot::most_rows; }) {
    return Dot::most_rows;
  }
  return vectors >= (this_isa == Isa::neon ? 3 : panel_vectors) ? full_mr : narrow_mr;
}

template <class Dot>
constexpr bool can_join = requires {
  &Dot::find_joins;
};

template <class Dot>
constexpr bool masks_padding = requires {
  Dot::masks_padding;
};

template <class Dot>
constexpr bool is_slow_to_finish = requires {
  Dot::is_slow_to_finish;
};

/// The progress through one panel.
struct PanelCursor {
  RowWalker walker;
  const std::byte* weights;
  TilePlace place;
  const std::byte* prefetch;
  int64_t prefetch_stride;
  /// What must be left of a run for a step of `most_k_groups`.
  int64_t long_step_bytes;
  const uint8_t* joins;
};

template <class Dot, int MR, int Vectors>
ULNA_INLINE void add_depth(typename Dot::Sum (&sums)[MR][Vectors], RowPointers<MR> rows,
                           const GemmRows& depth, PanelCursor& cursor) {
  const std::byte* weights = cursor.weights;
  const std::byte* prefetch = cursor.prefetch;
  const int64_t prefetch_stride = cursor.prefetch_stride;
  const uint8_t* joins = cursor.joins;
  // A tile of one vector has too few sums to keep such an instruction busy, so it has two sets.
  constexpr bool alternates = Vectors == 1 && is_slow_to_finish<Dot>;
  typename Dot::Sum other_sums[MR][Vectors] = {};
  for (int64_t run = 0; run < depth.run_count; ++run) {
    int64_t offset = depth.run_offsets == nullptr ? 0 : depth.run_offsets[run];
    const int64_t end = offset + depth.run_k_groups * k_group_bytes;
    const auto add = [&]<int KGroups>(std::integral_constant<int, KGroups>) ULNA_LAMBDA {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += KGroups * prefetch_stride;
      Dot::template add<KGroups>(sums, rows, offset, weights);
      weights += KGroups * Vectors * vector_bytes;
      offset += KGroups * k_group_bytes;
    };
    if constexpr (can_join<Dot>) {
      while (offset < end) {
        for (; *joins != 0 && offset + k_group_bytes < end; joins += 2) {
          __builtin_prefetch(prefetch, 0, 2);
          prefetch += 2 * prefetch_stride;
          Dot::add_joined(sums, rows, offset, weights);
          weights += 2 * Vectors * vector_bytes;
          offset += 2 * k_group_bytes;
        }
        if (offset < end) {
          add(std::integral_constant<int, 1>());
          ++joins;
        }
      }
      continue;
    }
    if constexpr (masks_padding<Dot>) {
      constexpr int step = Dot::least_k_groups;
      const int64_t whole_end = depth.run_padding == 0 ? end : end - step * k_group_bytes;
      while (alternates && offset + 2 * step * k_group_bytes <= whole_end) {
        add(std::integral_constant<int, step>());
        Dot::template add<step>(other_sums, rows, offset, weights);
        weights += step * Vectors * vector_bytes;
        offset += step * k_group_bytes;
      }
      while (offset != whole_end) {  // NOLINT(bugprone-infinite-loop): `add` advances the offset.
        add(std::integral_constant<int, step>());
      }
      if (offset != end) [[unlikely]] {
        Dot::template add<step>(sums, rows, offset, weights, depth.run_padding);
        weights += step * Vectors * vector_bytes;
      }
      continue;
    }
    if constexpr (Dot::most_k_groups > Dot::least_k_groups) {
      const int64_t last_long_step = end - cursor.long_step_bytes;
      // NOLINTNEXTLINE(bugprone-infinite-loop): `add` advances the offset.
      while (offset <= last_long_step) {
        add(std::integral_constant<int, Dot::most_k_groups>());
      }
      if (offset == end) {
        continue;
      }
    }
    do {  // NOLINT(bugprone-infinite-loop): `add` advances the offset.
      add(std::integral_constant<int, Dot::least_k_groups>());
    } while (offset != end);
  }
  cursor.prefetch = prefetch;
  if constexpr (alternates) {
    ULNA_UNROLL
    for (int r = 0; r < MR; ++r) {
      sums[r][0] += other_sums[r][0];
    }
  }
}

/// Computes `tiles` tiles down a panel. Rows past `place.rows` repeat the first and are dropped.
template <class Dot, int MR, int Vectors>
[[gnu::noinline]] void multiply_tiles(const GemmArgs& args, PanelCursor& cursor, int64_t tiles) {
  using Sum = typename Dot::Sum;
  for (; tiles > 0; --tiles) {
    const std::byte* rows[MR];
    RowWalker walker = cursor.walker;
    walker.take(rows, cursor.place.rows);
    cursor.walker = walker;

    Sum sums[MR][Vectors] = {};
    if constexpr (needs_settling<Dot>) {
      add_depth<Dot>(sums, rows, args.rows, cursor);
      Dot::settle(sums);
      take_starts(sums, args, cursor.place,
                  [](Sum& sum, Sum start) ULNA_LAMBDA { sum = add_sums(sum, start); });
    } else {
      take_starts(sums, args, cursor.place, [](Sum& sum, Sum start) ULNA_LAMBDA { sum = start; });
      add_depth<Dot>(sums, rows, args.rows, cursor);
    }
    const TilePlace place = cursor.place;
    cursor.place.row += MR;
    if constexpr (requires { Dot::finish(sums, args.epilogue, place); }) {
      Dot::finish(sums, args.epilogue, place);
    } else {
      finish_tile(sums, args.epilogue, place);
    }
  }
}

/// One panel's part in a GEMM.
struct Panel {
  const std::byte* weights;
  /// Optional: what to prefetch meanwhile.
  const std::byte* next;
  const uint8_t* joins;
  int64_t column;
  int last_lanes;
};

template <class Dot, int Vectors>
PanelCursor start_of(const Panel& panel, const GemmRows& rows) {
  // One prefetch a step, spaced so that the next panel is covered when this one is done.
  const int64_t tiles = rows.count / mr_of<Dot>(Vectors) + 1;
  const int64_t spacing = panel.next == nullptr ? 0 : (Vectors * vector_bytes + tiles - 1) / tiles;
  // With few tiles, the prefetches of long steps would lie so far apart as to skip lines. Then the
  // weights' arrival sets the pace anyway, and x86 loses nothing by short steps.
  const bool takes_long_steps =
      this_isa == Isa::neon || Dot::most_k_groups * spacing <= cache_line_bytes;
  return {.walker = RowWalker(rows),
          .weights = panel.weights,
          .place = {0, panel.column, 0, panel.last_lanes},
          .prefetch = panel.next == nullptr ? panel.weights : panel.next,
          .prefetch_stride = spacing < cache_line_bytes ? spacing : cache_line_bytes,
          .long_step_bytes =
              (takes_long_steps ? Dot::most_k_groups : rows.run_k_groups + 1) * k_group_bytes,
          .joins = panel.joins};
}

template <class Dot, int Vectors>
ULNA_INLINE void multiply_panel(const GemmArgs& args, const Panel& panel) {
  if constexpr (std::is_same_v<Dot, WordDot>) {
    if (args.panels.is_narrow) {
      return multiply_row<Dot, Vectors, true>(args, panel.weights, panel.column, panel.last_lanes);
    }
  }
  if constexpr (!needs_settling<Dot> && Vectors == panel_vectors) {
    if (args.rows.is_lone_run() && args.rows.run_padding == 0) {
      return multiply_row<Dot, Vectors, false>(args, panel.weights, panel.column, panel.last_lanes);
    }
  }
  PanelCursor cursor = start_of<Dot, Vectors>(panel, args.rows);
  constexpr int rows = mr_of<Dot>(Vectors);
  cursor.place.rows = rows;
  multiply_tiles<Dot, rows, Vectors>(args, cursor, args.rows.count / rows);
  const int rest = static_cast<int>(args.rows.count % rows);
  cursor.place.rows = rest;
  if (rest > 4) {
    multiply_tiles<Dot, rows, Vectors>(args, cursor, 1);
  } else if (rest > 2) {
    multiply_tiles<Dot, 4, Vectors>(args, cursor, 1);
  } else if (rest > 0) {
    multiply_tiles<Dot, 2, Vectors>(args, cursor, 1);
  }
}

template <class Dot, int Vectors = panel_vectors>
ULNA_INLINE void multiply_panel_of(int vectors, const GemmArgs& args, const Panel& panel) {
  if (vectors == Vectors) {
    multiply_panel<Dot, Vectors>(args, panel);
  } else if constexpr (Vectors > 1) {
    multiply_panel_of<Dot, Vectors - 1>(vectors, args, panel);
  }
}

template <class Dot>
void gemm(const GemmArgs& args) {
  if constexpr (std::is_same_v<Dot, FloatDot>) {
    if (args.rows.k_groups() > most_float_products) [[unlikely]] {
      return DeepGemm<panel_vectors>(args, gemm<Dot>).run();
    }
  }
  const GemmPanels& panels = args.panels;
  const int64_t panel_bytes =
      panels.k_groups * panels.panel_columns * k_group_bytes / (panels.is_narrow ? 2 : 1);
  int64_t column = 0;
  if constexpr (std::is_same_v<typename Dot::Sum, I32> && !needs_settling<Dot>) {
    if (args.rows.is_lone_run()) {
      column = multiply_row_by_groups<Dot>(args, panel_bytes);
    }
  }
  const int64_t done = column / (panel_vectors * lanes);
  const std::byte* panel = panels.data + done * panel_bytes;
  const uint8_t* joins = panels.joins + (can_join<Dot> ? done * panels.k_groups : 0);
  for (; column < panels.columns; column += panels.panel_columns) {
    const int64_t left = panels.columns - column;
    const bool is_last = left <= panels.panel_columns;
    const int width = static_cast<int>(is_last ? left : panels.panel_columns);
    const int vectors = (width + lanes - 1) / lanes;
    const int64_t start = panels.first_k_group * vectors * vector_bytes;
    multiply_panel_of<Dot>(vectors, args,
                           {.weights = panel + start,
                            .next = is_last ? panels.next : panel + panel_bytes + start,
                            .joins = joins,
                            .column = column,
                            .last_lanes = width - (vectors - 1) * lanes});
    joins += can_join<Dot> ? panels.k_groups : 0;
    panel += panel_bytes;
  }
}

#ifdef ULNA_HAS_BYTE_DOT
ULNA_INLINE I32 add_bytes(I32 sum, I32 bytes) {
  const I32 ones = splat(0x01010101);
#ifdef ULNA_ISA_AVX2
  return dot_small_bytes(sum, bytes, ones);  // It needs no VNNI.
#else
  return dot_bytes(sum, bytes, ones);
#endif
}

void sum_rows(const GemmRows& rows, int64_t run_bytes, int32_t factor, int32_t* terms) {
  const int rest = static_cast<int>(run_bytes % vector_bytes);
  RowWalker walker(rows);
  for (int64_t r = 0; r < rows.count; ++r) {
    const std::byte* row = walker.next();
    I32 sum{};
    for (int64_t run = 0; run < rows.run_count; ++run) {
      const std::byte* bytes = row + (rows.run_offsets == nullptr ? 0 : rows.run_offsets[run]);
      for (int64_t i = 0; i < run_bytes - rest; i += vector_bytes) {
        sum = add_bytes(sum, read<I32>(bytes + i));
      }
      if (rest > 0) {
        sum = add_bytes(sum, load_bytes(bytes + run_bytes - rest, rest));
      }
    }
    terms[r] = sum_of_lanes(sum) * factor;
  }
}
#endif

template <class Dot>
constexpr GemmKernels::Form form_of() {
  GemmKernels::Form form{.gemm = gemm<Dot>, .k_granule = Dot::least_k_groups};
  if constexpr (requires { &Dot::arrange; }) {
    form.arrange = Dot::arrange;
  }
  return form;
}

}  // namespace

template <Isa>
const GemmKernels& GemmKernels::of() {
  static constexpr GemmKernels kernels{
      .lanes = cpu::lanes,
      .panel_vectors = cpu::panel_vectors,
      .full_mr = cpu::full_mr,
      .narrow_mr = cpu::narrow_mr,
      .forms =
          {
              form_of<FloatDot>(),
              form_of<WordDot>(),
#ifdef ULNA_HAS_BYTE_DOT
              form_of<ByteDot>(),
#endif
#ifdef ULNA_ISA_AVX2
              form_of<SmallByteDot>(),
#endif
#ifdef ULNA_ISA_NEON
              {},
              form_of<ByteSquareDot>(),
              form_of<HalfDot>(),
#elif defined(ULNA_ISA_AVX512)
              {},
              {},
              {},
#endif
#ifdef ULNA_HAS_BFLOAT_DOT
              form_of<BfloatDot>(),
#endif
          },
#ifdef ULNA_HAS_BYTE_DOT
      .signed_bytes = std::is_signed_v<DotByte>,
      .sum_rows = cpu::sum_rows,
#ifdef ULNA_ISA_AVX2
      .find_joins = SmallByteDot::find_joins,
#endif
#else
      .signed_bytes = false,
      .sum_rows = nullptr,
#endif
  };
  return kernels;
}

template const GemmKernels& GemmKernels::of<this_isa>();

}  // namespace ulna::cpu

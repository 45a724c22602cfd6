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
//       store epilogue(sums)                               finish_sums
//
// A tile makes MR * NR / lanes multiply-adds of MR + NR / lanes loads, so the largest that fits the
// registers keeps the multipliers busy: 6 x 64 on AVX-512, 6 x 16 on AVX2 and NEON. The panel is
// read in order, and stays in the cache for all tiles. The scheme is that of Goto and van de Geijn,
// less the packing of A, which in a network is new in each run and meets few columns.

#include "backends/cpu/kernels/gemm.hpp"

#include "backends/cpu/kernels/simd_deep_gemm.hpp"
#include "backends/cpu/kernels/simd_dots.hpp"
#include "backends/cpu/kernels/simd_epilogue.hpp"
#include "backends/cpu/kernels/simd_rows.hpp"

namespace ulna::cpu {
namespace {

/// A tile takes three quarters of the registers for its sums, and the rest for its operands.
constexpr int panel_vectors = register_count / 8;

constexpr int full_mr = 6;

/// Narrow tiles stop at eight rows: enough sums to cover the latency, and few enough row pointers
/// to stay in registers.
constexpr int narrow_mr = 8;

/// The rows of a tile that is this many vectors wide. NEON keeps a vector for each row too.
template <class Dot>
constexpr int mr_of(int vectors) {
  if constexpr (requires { Dot::most_rows; }) {
    return Dot::most_rows;
  }
  return vectors >= (this_isa == Isa::neon ? 3 : panel_vectors) ? full_mr : narrow_mr;
}

/// Integer sums wrap round. Only the final ones are known to fit, and not even those if the packed
/// weights come from a forged file.
ULNA_INLINE I32 add_sums(I32 a, I32 b) { return bits_as<I32>(bits_as<U32>(a) + bits_as<U32>(b)); }

ULNA_INLINE F32 add_sums(F32 a, F32 b) { return a + b; }

template <class Dot>
constexpr bool needs_settling = requires(typename Dot::Sum (&sums)[2][1]) {
  Dot::settle(sums);
};

template <class Dot>
constexpr bool can_join = requires {
  &Dot::find_joins;
};

template <class Dot>
constexpr bool masks_padding = requires {
  Dot::masks_padding;
};

/// The progress through one panel.
struct PanelCursor {
  RowWalker walker;
  const std::byte* weights;
  TilePlace place;
  const std::byte* prefetch;
  int64_t prefetch_stride;
  const uint8_t* joins;
};

/// Calls `take(sum, start)` with the bias, and any term for the row, that each sum starts from.
template <int MR, int Vectors, class Sum, class Take>
ULNA_INLINE void take_starts(Sum (&sums)[MR][Vectors], const GemmArgs& args, const TilePlace& place,
                             const Take& take) {
  const auto* bias = static_cast<const int32_t*>(args.epilogue.bias);
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Sum start = bias == nullptr ? Sum{} : read<Sum>(bias + place.column + v * lanes);
    ULNA_UNROLL
    for (int r = 0; r < MR; ++r) {
      take(sums[r][v], start);
    }
  }
  if constexpr (std::is_same_v<Sum, I32>) {
    if (args.row_terms != nullptr) {
      ULNA_UNROLL
      for (int r = 0; r < MR; ++r) {
        const I32 term = splat(args.row_terms[place.row + (r < place.rows ? r : 0)]);
        ULNA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[r][v] = add_sums(sums[r][v], term);
        }
      }
    }
  }
}

template <class Dot, int MR, int Vectors>
ULNA_INLINE void add_depth(typename Dot::Sum (&sums)[MR][Vectors], RowPointers<MR> rows,
                           const GemmRows& depth, PanelCursor& cursor) {
  const std::byte* weights = cursor.weights;
  const std::byte* prefetch = cursor.prefetch;
  const int64_t prefetch_stride = cursor.prefetch_stride;
  const uint8_t* joins = cursor.joins;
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
      while (offset <= end - Dot::most_k_groups * k_group_bytes) {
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
}

/// Computes `tiles` tiles down a panel. Rows past `place.rows` repeat the first and are dropped.
template <class Dot, int MR, int Vectors>
[[gnu::noinline]] void multiply_tiles(const GemmArgs& args, PanelCursor& cursor, int64_t tiles) {
  using Sum = typename Dot::Sum;
  for (; tiles > 0; --tiles) {
    const TilePlace place = cursor.place;
    const std::byte* rows[MR];
    RowWalker walker = cursor.walker;
    ULNA_UNROLL
    for (int r = 0; r < MR; ++r) {
      rows[r] = r == 0 || r < place.rows ? walker.next() : rows[0];
    }
    cursor.walker = walker;

    Sum sums[MR][Vectors] = {};
    if constexpr (needs_settling<Dot>) {
      add_depth<Dot>(sums, rows, args.rows, cursor);
      Dot::settle(sums);
      take_starts(sums, args, place,
                  [](Sum& sum, Sum start) ULNA_LAMBDA { sum = add_sums(sum, start); });
    } else {
      take_starts(sums, args, place, [](Sum& sum, Sum start) ULNA_LAMBDA { sum = start; });
      add_depth<Dot>(sums, rows, args.rows, cursor);
    }
    if constexpr (requires { Dot::finish(sums, args.epilogue, place); }) {
      Dot::finish(sums, args.epilogue, place);
    } else {
      finish_sums(sums, args.epilogue, place);
    }
    cursor.place.row += MR;
  }
}

/// Weights come from memory faster as several streams, if each is long enough for the prefetcher.
constexpr int64_t least_stream_bytes = 16 << 10;

/// A lone row has too few sums to cover the latency, so its k-groups are dealt out to four sets: in
/// turn, or a quarter of a deep panel to each.
template <class Dot, int Vectors, bool Narrow>
[[gnu::noinline]] void multiply_row(const GemmArgs& args, const PanelCursor& cursor) {
  using Sum = typename Dot::Sum;
  constexpr int sets = 4;
  const TilePlace place{0, cursor.place.column, 1, cursor.place.last_lanes};
  const std::byte* const row[] = {args.rows.data};
  Sum sums[sets][1][Vectors] = {};
  take_starts(sums[0], args, place, [](Sum& sum, Sum start) ULNA_LAMBDA { sum = start; });
  const auto add = [&](auto& set, int64_t k) ULNA_LAMBDA {
    if constexpr (Narrow) {
      const auto* bytes = reinterpret_cast<const int8_t*>(cursor.weights);
      I16 words[Vectors];
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        words[v] = widen_to_words(bytes + (k * Vectors + v) * 2 * lanes);
      }
      Dot::template add<1>(set, row, k * k_group_bytes, reinterpret_cast<const std::byte*>(words));
    } else {
      Dot::template add<1>(set, row, k * k_group_bytes,
                           cursor.weights + k * Vectors * vector_bytes);
    }
  };
  const int64_t part = args.rows.run_k_groups / sets;
  const bool in_streams = part * Vectors * vector_bytes / (Narrow ? 2 : 1) >= least_stream_bytes;
  const int64_t set_stride = in_streams ? part : 1;
  const int64_t step = in_streams ? 1 : sets;
  for (int64_t k = 0; k < part * step; k += step) {
    // g++ would not unroll a loop over the array itself, and would keep the sums in memory.
    ULNA_UNROLL
    for (int set = 0; set < sets; ++set) {
      add(sums[set], k + set * set_stride);
    }
  }
  for (int64_t k = part * sets; k < args.rows.run_k_groups; ++k) {
    add(sums[0], k);
  }
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Sum others = add_sums(sums[1][0][v], add_sums(sums[2][0][v], sums[3][0][v]));
    sums[0][0][v] = add_sums(sums[0][0][v], others);
  }
  finish_sums(sums[0], args.epilogue, place);
}

template <class Dot, int Vectors>
void multiply_panel(const GemmArgs& args, PanelCursor& cursor) {
  if constexpr (std::is_same_v<Dot, WordDot>) {
    if (args.panels.is_narrow) {
      return multiply_row<Dot, Vectors, true>(args, cursor);
    }
  }
  if constexpr (!needs_settling<Dot> && Vectors == panel_vectors) {
    if (args.rows.is_lone_run() && args.rows.run_padding == 0) {
      return multiply_row<Dot, Vectors, false>(args, cursor);
    }
  }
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
ULNA_INLINE void multiply_panel_of(int vectors, const GemmArgs& args, PanelCursor& cursor) {
  if (vectors == Vectors) {
    multiply_panel<Dot, Vectors>(args, cursor);
  } else if constexpr (Vectors > 1) {
    multiply_panel_of<Dot, Vectors - 1>(vectors, args, cursor);
  }
}

template <class Dot>
void gemm(const GemmArgs& args) {
  if constexpr (std::is_same_v<Dot, FloatDot>) {
    if (args.rows.k_groups() > most_float_products) [[unlikely]] {
      return DeepGemm<panel_vectors>(args, gemm<Dot>).run();
    }
  }
  constexpr int64_t cache_line = 64;
  const GemmPanels& panels = args.panels;
  const int64_t panel_bytes =
      panels.k_groups * panels.panel_columns * k_group_bytes / (panels.is_narrow ? 2 : 1);
  const std::byte* panel = panels.data;
  for (int64_t column = 0; column < panels.columns; column += panels.panel_columns) {
    const int64_t left = panels.columns - column;
    const bool is_last = left <= panels.panel_columns;
    const int width = static_cast<int>(is_last ? left : panels.panel_columns);
    const int vectors = (width + lanes - 1) / lanes;
    const int64_t start = panels.first_k_group * vectors * vector_bytes;

    // One prefetch a k-group, spaced so that the next panel is covered when this one is done.
    const std::byte* next = is_last ? panels.next : panel + panel_bytes + start;
    const int64_t tiles = args.rows.count / mr_of<Dot>(vectors) + 1;
    const int64_t spacing = (vectors * vector_bytes + tiles - 1) / tiles;
    PanelCursor cursor{
        RowWalker(args.rows),
        panel + start,
        {0, column, 0, width - (vectors - 1) * lanes},
        next == nullptr ? panel : next,
        next == nullptr ? 0 : (spacing < cache_line ? spacing : cache_line),
        can_join<Dot> ? panels.joins + column / panels.panel_columns * panels.k_groups : nullptr};
    multiply_panel_of<Dot>(vectors, args, cursor);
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

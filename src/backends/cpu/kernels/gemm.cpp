#include "backends/cpu/kernels/gemm.hpp"

#include "backends/cpu/kernels/simd_dots.hpp"
#include "backends/cpu/kernels/simd_epilogue.hpp"

namespace ulna::cpu {
namespace {

/// A tile takes three quarters of the registers for its sums, and the rest for its operands.
constexpr int panel_vectors = register_count / 8;

/// Narrow tiles stop at eight rows: enough sums to cover the latency, and few enough row pointers
/// to stay in registers. NEON keeps a vector for each row too.
constexpr int tile_rows(int vectors) {
  return vectors >= (this_isa == Isa::neon ? 3 : panel_vectors) ? 6 : 8;
}

template <class Dot>
constexpr bool needs_settling = requires(typename Dot::Sum (&sums)[2][1]) {
  Dot::settle(sums);
};

/// Yields the rows' addresses in turn.
class RowWalker {
 public:
  explicit RowWalker(const GemmRows& rows) : rows_(&rows), left_in_line_(rows.width) {}

  ULNA_INLINE const std::byte* next() {
    const std::byte* row = rows_->data + offset_;
    offset_ += rows_->pixel_stride;
    if (--left_in_line_ == 0) [[unlikely]] {
      left_in_line_ = rows_->width;
      offset_ += rows_->line_stride - rows_->width * rows_->pixel_stride;
    }
    return row;
  }

 private:
  const GemmRows* rows_;
  int64_t left_in_line_;
  int64_t offset_ = 0;
};

/// The progress through one panel.
struct PanelCursor {
  RowWalker walker;
  const std::byte* weights;
  TilePlace place;
  const std::byte* prefetch;
  int64_t prefetch_stride;
};

/// Calls `take(sum, start)` with the bias, and any term for the row, that each sum starts from.
template <int Rows, int Vectors, class Sum, class Take>
ULNA_INLINE void take_starts(Sum (&sums)[Rows][Vectors], const GemmArgs& args,
                             const TilePlace& place, const Take& take) {
  const auto* bias = static_cast<const int32_t*>(args.epilogue.bias);
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Sum start = bias == nullptr ? Sum{} : read<Sum>(bias + place.column + v * lanes);
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      take(sums[r][v], start);
    }
  }
  if constexpr (std::is_same_v<Sum, I32>) {
    if (args.row_terms != nullptr) {
      ULNA_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const I32 term = splat(args.row_terms[place.row + (r < place.rows ? r : 0)]);
        ULNA_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          sums[r][v] += term;
        }
      }
    }
  }
}

template <class Dot, int Rows, int Vectors>
ULNA_INLINE void add_depth(typename Dot::Sum (&sums)[Rows][Vectors], RowPointers<Rows> rows,
                           const GemmRows& depth, PanelCursor& cursor) {
  const std::byte* weights = cursor.weights;
  const std::byte* prefetch = cursor.prefetch;
  const int64_t prefetch_stride = cursor.prefetch_stride;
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

template <int Rows, int Vectors>
ULNA_INLINE void finish(const F32 (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                        const TilePlace& place) {
  finish_real(sums, epilogue, place);
}

template <int Rows, int Vectors>
ULNA_INLINE void finish(const I32 (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                        const TilePlace& place) {
  if (epilogue.form == OutputForm::real) {
    store_tile<float>(sums, epilogue, place,
                      [](I32 sum, int, int, int) ULNA_LAMBDA { return to_float(sum); });
  } else if (epilogue.form == OutputForm::int32) {
    store_tile<int32_t>(sums, epilogue, place,
                        [](I32 sum, int, int, int) ULNA_LAMBDA { return sum; });
  } else {
    finish_integer(sums, epilogue, place);
  }
}

/// Computes `tiles` tiles down a panel. Rows past `place.rows` repeat the first and are dropped.
template <class Dot, int Rows, int Vectors>
[[gnu::noinline]] void multiply_tiles(const GemmArgs& args, PanelCursor& cursor, int64_t tiles) {
  using Sum = typename Dot::Sum;
  for (; tiles > 0; --tiles) {
    const TilePlace place = cursor.place;
    const std::byte* rows[Rows];
    RowWalker walker = cursor.walker;
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      rows[r] = r == 0 || r < place.rows ? walker.next() : rows[0];
    }
    cursor.walker = walker;

    Sum sums[Rows][Vectors] = {};
    if constexpr (needs_settling<Dot>) {
      add_depth<Dot>(sums, rows, args.rows, cursor);
      Dot::settle(sums);
      take_starts(sums, args, place, [](Sum& sum, Sum start) ULNA_LAMBDA { sum += start; });
    } else {
      take_starts(sums, args, place, [](Sum& sum, Sum start) ULNA_LAMBDA { sum = start; });
      add_depth<Dot>(sums, rows, args.rows, cursor);
    }
    finish(sums, args.epilogue, place);
    cursor.place.row += Rows;
  }
}

/// A lone row has too few sums to cover the latency, so its k-groups are dealt out to four sets.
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
        words[v] =
            widen_to_words(bytes + (k * Vectors + v) * 2 * lanes) + args.panels.narrowing_offset;
      }
      Dot::template add<1>(set, row, k * k_group_bytes, reinterpret_cast<const std::byte*>(words));
    } else {
      Dot::template add<1>(set, row, k * k_group_bytes,
                           cursor.weights + k * Vectors * vector_bytes);
    }
  };
  int64_t k = 0;
  while (k + sets <= args.rows.run_k_groups) {
    ULNA_UNROLL
    for (auto& set : sums) {
      add(set, k++);
    }
  }
  while (k < args.rows.run_k_groups) {
    add(sums[0], k++);
  }
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    sums[0][0][v] += sums[1][0][v] + (sums[2][0][v] + sums[3][0][v]);
  }
  finish(sums[0], args.epilogue, place);
}

template <class Dot, int Vectors>
void multiply_panel(const GemmArgs& args, PanelCursor& cursor) {
  if constexpr (std::is_same_v<Dot, WordDot>) {
    if (args.panels.is_narrow) {
      return multiply_row<Dot, Vectors, true>(args, cursor);
    }
  }
  if constexpr (!needs_settling<Dot> && Vectors == panel_vectors) {
    if (args.rows.is_lone_run()) {
      return multiply_row<Dot, Vectors, false>(args, cursor);
    }
  }
  constexpr int rows = tile_rows(Vectors);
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

    // One prefetch a k-group, spaced so that the next panel is covered by the time this one is
    // done.
    const std::byte* next = is_last ? panels.next : panel + panel_bytes + start;
    const int64_t tiles = args.rows.count / tile_rows(vectors) + 1;
    const int64_t spacing = (vectors * vector_bytes + tiles - 1) / tiles;
    PanelCursor cursor{RowWalker(args.rows),
                       panel + start,
                       {0, column, 0, width - (vectors - 1) * lanes},
                       next == nullptr ? panel : next,
                       next == nullptr ? 0 : (spacing < cache_line ? spacing : cache_line)};
    multiply_panel_of<Dot>(vectors, args, cursor);
    panel += panel_bytes;
  }
}

#ifdef ULNA_HAS_BYTE_DOT
void sum_rows(const GemmRows& rows, int64_t run_bytes, int32_t factor, int32_t* terms) {
  const I32 ones = splat(0x01010101);
  const int rest = static_cast<int>(run_bytes % vector_bytes);
  RowWalker walker(rows);
  for (int64_t r = 0; r < rows.count; ++r) {
    const std::byte* row = walker.next();
    I32 sum{};
    for (int64_t run = 0; run < rows.run_count; ++run) {
      const std::byte* bytes = row + (rows.run_offsets == nullptr ? 0 : rows.run_offsets[run]);
      for (int64_t i = 0; i < run_bytes - rest; i += vector_bytes) {
        sum = dot_bytes(sum, read<I32>(bytes + i), ones);
      }
      if (rest > 0) {
        sum = dot_bytes(sum, load_bytes(bytes + run_bytes - rest, rest), ones);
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
      .tile_rows = cpu::tile_rows(cpu::panel_vectors),
      .forms =
          {
              form_of<FloatDot>(),
              form_of<WordDot>(),
#ifdef ULNA_HAS_BYTE_DOT
              form_of<ByteDot>(),
#endif
#ifdef ULNA_ISA_NEON
              form_of<ByteSquareDot>(),
              form_of<HalfDot>(),
#endif
          },
#ifdef ULNA_HAS_BYTE_DOT
      .signed_bytes = std::is_signed_v<DotByte>,
      .sum_rows = cpu::sum_rows,
#else
      .signed_bytes = false,
      .sum_rows = nullptr,
#endif
  };
  return kernels;
}

template const GemmKernels& GemmKernels::of<this_isa>();

}  // namespace ulna::cpu

#pragma once

#include "backends/cpu/kernels/simd_level_dots.hpp"
#include "backends/cpu/kernels/simd_slivers.hpp"

// Compact weights times rows that are rounded to 8 bits. Each group of 32 is summed in integers:
//
//   for each group of the depth
//     sum = the row's levels . the weights' levels                   exact
//     total += (sum - zero point * the row's sum) * the two scales
//
// One row takes the levels out of their words in registers, and runs at the memory's pace. Many
// rows share that work: a panel is spread out to bytes once, and tiles of MR rows go over it.

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int slivers_per_panel = register_count / 8;
constexpr int group_k_groups = RoundedGroup::size / k_group_bytes;

/// Calls `body(levels by k-group, scale, zero point)` for each group of a sliver.
template <int Bits, bool Signed, class Body>
ULNA_INLINE void for_each_group(const Slivers& weights, int64_t sliver, const Body& body) {
  constexpr int planes = 8 / Bits;
  constexpr bool flips = Signed && Bits == 8;
  constexpr uint32_t mask = 0x01010101U * ((1U << Bits) - 1);
  const std::byte* words = weights.words + sliver * weights.sliver_bytes;
  const std::byte* const end = words + weights.sliver_bytes;
  const int64_t block = weights.block;
  BlockReader parameters(weights, sliver);
  for (int64_t left = 0; words != end; words += Bits * vector_bytes, left -= RoundedGroup::size) {
    if (left == 0) {
      left = block;
      parameters.advance();
      if constexpr (flips) {
        parameters.zero_point -= 128.0F;
      }
    }
    prefetch_after<Bits * vector_bytes>(words);
    U32 levels[group_k_groups];
    ULNA_UNROLL
    for (int k = 0; k < group_k_groups; ++k) {
      const U32 word = read<U32>(words + k / planes * vector_bytes);
      levels[k] = flips ? word ^ 0x80808080U : word >> (k % planes * Bits) & mask;
    }
    body(levels, parameters.scale, parameters.zero_point);
  }
}

/// `levels` is [k-group][vector].
template <class Dot, bool Unrolled, int Rows, int Vectors>
ULNA_INLINE void sum_group(I32 (&sums)[Rows][Vectors], const RoundedGroup* x, const void* levels) {
  const std::byte* rows[Rows];
  ULNA_UNROLL
  for (int r = 0; r < Rows; ++r) {
    rows[r] = reinterpret_cast<const std::byte*>(x[r].levels);
  }
  const auto add = [&](int64_t k) ULNA_LAMBDA {
    Dot::template add<Dot::most_k_groups>(
        sums, rows, k * k_group_bytes,
        static_cast<const std::byte*>(levels) + k * Vectors * vector_bytes);
  };
  if constexpr (Unrolled) {
    ULNA_UNROLL
    for (int k = 0; k < group_k_groups; k += Dot::most_k_groups) {
      add(k);
    }
  } else {
    for (int64_t k = 0; k < group_k_groups; k += Dot::most_k_groups) {
      add(k);
    }
  }
  if constexpr (requires { Dot::settle(sums); }) {
    Dot::settle(sums);
  }
}

ULNA_INLINE F32 add_group(F32 total, I32 sum, const RoundedGroup& x, F32 scale, F32 zero_point) {
  return fma(fma(zero_point, splat(x.negated_sum), to_float(sum)), scale * x.scale, total);
}

template <class Dot, int Bits>
void multiply_rounded_row(const RoundedGroup* x, const Slivers& weights, const SliverResults& y) {
  for (int64_t column = 0; column < y.columns; column += lanes) {
    F32 total{};
    const RoundedGroup* group = x;
    for_each_group<Bits, Dot::takes_signed>(
        weights, (y.first_column + column) / lanes,
        [&](const U32* levels, F32 scale, F32 zero_point) ULNA_LAMBDA {
          I32 sum[1][1] = {};
          sum_group<Dot, true>(sum, group, levels);
          total = add_group(total, sum[0][0], *group++, scale, zero_point);
        });
    finish_sliver(total, y, 0, column);
  }
}

/// One group of a panel.
struct SpreadGroup {
  U32 levels[group_k_groups][slivers_per_panel];
  F32 scales[slivers_per_panel];
  F32 zero_points[slivers_per_panel];
};

template <int Bits, bool Signed>
[[gnu::noinline]] void spread_sliver(const Slivers& weights, int64_t sliver, int place,
                                     SpreadGroup* group) {
  for_each_group<Bits, Signed>(weights, sliver,
                               [&](const U32* levels, F32 scale, F32 zero_point) ULNA_LAMBDA {
                                 ULNA_UNROLL
                                 for (int k = 0; k < group_k_groups; ++k) {
                                   group->levels[k][place] = levels[k];
                                 }
                                 group->scales[place] = scale;
                                 group->zero_points[place] = zero_point;
                                 ++group;
                               });
}

using TileTotals = F32 (*)[slivers_per_panel];

/// The integer sums fill the registers, so the totals stay in memory. Meanwhile it prefetches a
/// line of `next` for each group.
template <class Dot, int Rows>
[[gnu::noinline]] void multiply_rounded_tile(const RoundedGroup* x, const SpreadGroup* panel,
                                             int64_t groups, TileTotals totals,
                                             const std::byte* next) {
  for (const SpreadGroup* const end = panel + groups; panel != end; ++panel, x += Dot::tile_rows) {
    __builtin_prefetch(next, 0, 2);
    next += sliver_line_bytes;
    I32 sums[Rows][slivers_per_panel] = {};
    sum_group<Dot, slivers_per_panel <= 2>(sums, x, panel->levels);
    ULNA_UNROLL
    for (int i = 0; i < Rows * slivers_per_panel; ++i) {
      const int r = i / slivers_per_panel;
      const int v = i % slivers_per_panel;
      totals[r][v] =
          add_group(totals[r][v], sums[r][v], x[r], panel->scales[v], panel->zero_points[v]);
    }
  }
}

/// Stores the totals, and clears them.
[[gnu::noinline]] inline void finish_rounded_tile(TileTotals totals, const SliverResults& results,
                                                  int64_t first_row, int64_t rows) {
  const SliverResults y = results;  // No store can change a copy.
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t column = 0; column < y.columns; column += lanes) {
      finish_sliver(totals[r][column / lanes], y, first_row + r, column);
      totals[r][column / lanes] = F32{};
    }
  }
}

template <class Dot, int Bits>
void multiply_rounded_panel(const RoundedGroup* x, int64_t rows, const Slivers& weights,
                            const SliverResults& y, std::byte* scratch) {
  auto* panel = reinterpret_cast<SpreadGroup*>(scratch);
  const int64_t groups = weights.depth / RoundedGroup::size;
  const int64_t first = y.first_column / lanes;
  for (int v = 0; v < slivers_per_panel; ++v) {
    // A narrow panel is filled with its first sliver, whose sums are dropped.
    spread_sliver<Bits, Dot::takes_signed && Bits == 8>(
        weights, first + (int64_t{v} * lanes < y.columns ? v : 0), v, panel);
  }
  if constexpr (requires { &Dot::arrange; }) {
    for (int64_t group = 0; group < groups; ++group) {
      Dot::arrange(reinterpret_cast<std::byte*>(panel[group].levels), group_k_groups,
                   slivers_per_panel);
    }
  }

  constexpr int mr = Dot::tile_rows;
  const std::byte* next = weights.words + (first + slivers_per_panel) * weights.sliver_bytes;
  const std::byte* const next_end = next + slivers_per_panel * weights.sliver_bytes;
  F32 totals[mr][slivers_per_panel] = {};
  for (int64_t row = 0; row < rows; row += mr, x += groups * mr) {
    const int64_t count = rows - row < mr ? rows - row : mr;
    if (count == mr) {
      multiply_rounded_tile<Dot, mr>(x, panel, groups, totals, next);
    } else {
      for (int64_t r = 0; r < count; r += 2) {
        multiply_rounded_tile<Dot, 2>(x + r, panel, groups, totals + r, next);
      }
    }
    next += next < next_end ? groups * sliver_line_bytes : 0;
    finish_rounded_tile(totals, y, row, count);
  }
}

template <int Bits, class TileDot, class RowDot = TileDot>
constexpr ByteProductKernels byte_product{TileDot::tile_rows, multiply_rounded_row<RowDot, Bits>,
                                          multiply_rounded_panel<TileDot, Bits>};

template <int Bits>
const ByteProductKernels* byte_product_on([[maybe_unused]] Isa isa) {
#if defined(ULNA_ISA_AVX2) || defined(ULNA_ISA_AVX512)
  using PlainDot = std::conditional_t<Bits == 8, WideLevelDot, SmallLevelDot>;
  return isa == this_isa ? &byte_product<Bits, PlainDot> : &byte_product<Bits, VnniLevelDot>;
#elif defined(ULNA_ISA_NEON)
  if (isa == Isa::neon_i8mm) {
    return &byte_product<Bits, SquareLevelDot, SdotLevelDot>;
  }
  return isa == this_isa ? &byte_product<Bits, LongLevelDot> : &byte_product<Bits, SdotLevelDot>;
#else
  return nullptr;
#endif
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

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

constexpr int group_k_groups = RoundedGroup::size / k_group_bytes;

/// Calls `body(offset of its words, scales, zero points)` for each group of the slivers.
template <int Bits, int Ways, class Body>
ULNA_INLINE void for_each_group(const Slivers& weights, const SliverStarts<Ways>& starts,
                                const Body& body) {
  ParameterReader<Ways> scales(weights.scales, starts.blocks);
  ParameterReader<Ways> zero_points(weights.zero_points, starts.blocks);
  const int64_t block = weights.block;
  const int64_t end = weights.sliver_bytes;
  for (int64_t offset = 0, left = 0; offset != end;
       offset += Bits * vector_bytes, left -= RoundedGroup::size) {
    if (left == 0) {
      left = block;
      scales.advance();
      zero_points.advance();
    }
    body(offset, scales.values, zero_points.values);
  }
}

/// What is taken off levels for a Dot, and so off their zero points.
template <class Dot, int Bits>
constexpr int level_offset = Dot::takes_signed&& Bits == 8 ? 128 : 0;

/// A k-group of the group at `words`.
template <int Bits, int Offset>
ULNA_INLINE U32 levels_at(const std::byte* words, int k) {
  constexpr int planes = 8 / Bits;
  constexpr uint32_t each_byte = 0x01010101;
  const U32 word = read<U32>(words + k / planes * vector_bytes);
  return (word >> (k % planes * Bits) & each_byte * ((1U << Bits) - 1)) ^ each_byte * Offset;
}

template <class Dot, int Rows, int Vectors>
ULNA_INLINE void settle_group(I32 (&sums)[Rows][Vectors]) {
  if constexpr (requires { Dot::settle(sums); }) {
    Dot::settle(sums);
  }
}

ULNA_INLINE F32 add_group(F32 total, I32 sum, const RoundedGroup& x, F32 scale, F32 zero_point) {
  return fma(fma(zero_point, splat(x.negated_sum), to_float(sum)), scale * x.scale, total);
}

template <class Dot, int Bits>
void multiply_rounded_row(const RoundedGroup* x, const Slivers& weights, const SliverResults& y) {
  constexpr int ways = Bits == 2 ? 2 : 4;  // With 2 bits, memory is not the limit.
  constexpr int step = Dot::most_k_groups;
  constexpr int shift = level_offset<Dot, Bits>;
  const auto sum = [&](const SliverStarts<ways>& starts, F32(&totals)[ways]) ULNA_LAMBDA {
    const RoundedGroup* group = x;
    for_each_group<Bits>(
        weights, starts,
        [&](int64_t offset, const F32* scales, const F32* zero_points) ULNA_LAMBDA {
          const std::byte* const row[] = {reinterpret_cast<const std::byte*>(group->levels)};
          I32 sums[1][ways] = {};
          ULNA_UNROLL
          for (int k = 0; k < group_k_groups; k += step) {
            U32 levels[step * ways];
            ULNA_UNROLL
            for (int i = 0; i < step * ways; ++i) {
              levels[i] = levels_at<Bits, shift>(starts.words[i % ways] + offset, k + i / ways);
            }
            Dot::template add<step>(sums, row, k * k_group_bytes,
                                    reinterpret_cast<const std::byte*>(levels));
          }
          settle_group<Dot>(sums);
          ULNA_UNROLL
          for (int way = 0; way < ways; ++way) {
            totals[way] = add_group(totals[way], sums[0][way], *group, scales[way],
                                    zero_points[way] - float{shift});
          }
          ++group;
        });
  };
  multiply_in_streams<ways>(weights, y, sum);
}

/// One group of a panel.
struct SpreadGroup {
  U32 levels[group_k_groups][slivers_per_panel];
  F32 scales[slivers_per_panel];
  F32 zero_points[slivers_per_panel];
};

/// A narrow panel is filled with its last sliver, whose repeated sums are dropped.
template <int Bits, int Offset>
[[gnu::noinline]] void spread_panel(const Slivers& weights, const SliverResults& y,
                                    SpreadGroup* group) {
  const SliverStarts<slivers_per_panel> starts(weights, y.first_column / lanes, 1,
                                               (y.first_column + y.columns - 1) / lanes);
  for_each_group<Bits>(
      weights, starts, [&](int64_t offset, const F32* scales, const F32* zero_points) ULNA_LAMBDA {
        ULNA_UNROLL
        for (int v = 0; v < slivers_per_panel; ++v) {
          ULNA_UNROLL
          for (int k = 0; k < group_k_groups; ++k) {
            group->levels[k][v] = levels_at<Bits, Offset>(starts.words[v] + offset, k);
          }
          group->scales[v] = scales[v];
          group->zero_points[v] = zero_points[v] - float{Offset};
        }
        ++group;
      });
}

/// Meanwhile it prefetches a line of `next` for each group.
template <class Dot, int Rows>
[[gnu::noinline]] void multiply_rounded_tile(const RoundedGroup* x, const SpreadGroup* panel,
                                             int64_t groups, F32 (*totals)[slivers_per_panel],
                                             const std::byte* next) {
  ULNA_UNROLL
  for (int i = 0; i < Rows * slivers_per_panel; ++i) {
    totals[i / slivers_per_panel][i % slivers_per_panel] = F32{};
  }
  for (const SpreadGroup* const end = panel + groups; panel != end; ++panel, x += Dot::tile_rows) {
    __builtin_prefetch(next, 0, 2);
    next += cache_line_bytes;
    const std::byte* rows[Rows];
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      rows[r] = reinterpret_cast<const std::byte*>(x[r].levels);
    }
    I32 sums[Rows][slivers_per_panel] = {};
    const auto add = [&](int64_t k) ULNA_LAMBDA {
      Dot::template add<Dot::most_k_groups>(sums, rows, k * k_group_bytes,
                                            reinterpret_cast<const std::byte*>(panel->levels[k]));
    };
    // A wider tile has enough work in each turn of a loop.
    if constexpr (slivers_per_panel <= 2) {
      ULNA_UNROLL
      for (int k = 0; k < group_k_groups; k += Dot::most_k_groups) {
        add(k);
      }
    } else {
      for (int64_t k = 0; k < group_k_groups; k += Dot::most_k_groups) {
        add(k);
      }
    }
    settle_group<Dot>(sums);
    // The sums fill the registers. Without this, g++ keeps a second copy of the totals on the
    // stack.
    asm volatile("" ::: "memory");
    ULNA_UNROLL
    for (int i = 0; i < Rows * slivers_per_panel; ++i) {
      const int r = i / slivers_per_panel;
      const int v = i % slivers_per_panel;
      totals[r][v] =
          add_group(totals[r][v], sums[r][v], x[r], panel->scales[v], panel->zero_points[v]);
    }
  }
}

template <class Dot, int Bits>
void multiply_rounded_panel(const RoundedGroup* x, int64_t rows, const Slivers& weights,
                            const SliverResults& y, std::byte* scratch) {
  auto* panel = reinterpret_cast<SpreadGroup*>(scratch);
  const int64_t groups = weights.depth / RoundedGroup::size;
  spread_panel<Bits, level_offset<Dot, Bits>>(weights, y, panel);
  if constexpr (requires { &Dot::arrange; }) {
    for (int64_t group = 0; group < groups; ++group) {
      Dot::arrange(reinterpret_cast<std::byte*>(panel[group].levels), group_k_groups,
                   slivers_per_panel);
    }
  }

  constexpr int mr = Dot::tile_rows;
  const std::byte* next =
      weights.words + (y.first_column / lanes + slivers_per_panel) * weights.sliver_bytes;
  const std::byte* const next_end = next + slivers_per_panel * weights.sliver_bytes;
  for (int64_t row = 0; row < rows; row += mr, x += groups * mr) {
    const int64_t count = rows - row < mr ? rows - row : mr;
    F32 totals[mr][slivers_per_panel];
    if (count == mr) {
      multiply_rounded_tile<Dot, mr>(x, panel, groups, totals, next);
    } else {
      for (int64_t r = 0; r < count; r += 2) {
        multiply_rounded_tile<Dot, 2>(x + r, panel, groups, totals + r, next);
      }
    }
    next += next < next_end ? groups * cache_line_bytes : 0;
    finish_slivers(totals[0], slivers_per_panel, y, row, count, 0, lanes);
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

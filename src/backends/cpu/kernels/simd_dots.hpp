#pragma once

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/simd.hpp"

// How a tile of sums takes in some k-groups of a GEMM's depth. There is a struct for each Dot that
// the instruction set has, with:
//   Sum                     F32 or I32
//   add<KGroups>(sums, rows, offset, weights)
//   least_k_groups          the two counts that `add` takes
//   most_k_groups
// and optionally:
//   arrange(panel, ...)     reorders a packed panel for `add`
//   add_joined(...)         takes two k-groups more cheaply, where `GemmPanels::joins` allows
//   masks_padding           `add` also takes a `GemmRows::run_padding`, for the end of a run
//   is_slow_to_finish       with `masks_padding`: more than eight sums must be under way
//   most_rows               of a tile
//   settle(sums)            for sums that start at zero and are not yet one to a lane
//   finish(sums, ...)       stores a tile, in more forms than the usual ones

#ifdef ULNA_ISA_NEON
#include "backends/cpu/kernels/simd_dots_neon.hpp"
#else

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// Copies a k-group of each row to all lanes, which x86 does as part of the load.
template <class Element, auto multiply_add, class SumType = VectorOf<Element>>
struct BroadcastDot {
  using Sum = SumType;
  static constexpr int least_k_groups = 1;
  /// AVX2's tile is so small that counting would be a fifth of a loop's instructions. That shows
  /// when two threads share a core.
  static constexpr int most_k_groups = this_isa == Isa::avx2 ? 4 : 1;

  template <int KGroups, int Rows, int Vectors>
  ULNA_INLINE static void add(Sum (&sums)[Rows][Vectors], RowPointers<Rows> rows, int64_t offset,
                              const std::byte* weights, int64_t padding = 0) {
    ULNA_UNROLL
    for (int k = 0; k < KGroups; ++k) {
      add_one(sums, rows, offset + k * k_group_bytes, weights + k * Vectors * vector_bytes,
              padding);
    }
  }

 private:
  template <int Rows, int Vectors>
  ULNA_INLINE static void add_one(Sum (&sums)[Rows][Vectors], RowPointers<Rows> rows,
                                  int64_t offset, const std::byte* weights, int64_t padding) {
    using Operand = VectorOf<Element>;
    Operand columns[Vectors];
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      columns[v] = read<Operand>(weights + v * vector_bytes);
    }
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      Operand element = splat(read<Element>(rows[r] + offset));
      if constexpr (std::is_integral_v<Element>) {
        element &= static_cast<int32_t>(UINT32_MAX >> 8 * padding);
      }
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = multiply_add(sums[r][v], element, columns[v]);
      }
    }
  }
};

ULNA_INLINE F32 dot_floats(F32 sum, F32 a, F32 b) {
#ifdef ULNA_ISA_AVX2
  // Over several k-groups, g++ would move the sums from register to register, and spill some.
  asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
#else
  return fma(a, b, sum);
#endif
}

using FloatDot = BroadcastDot<float, dot_floats>;
using WordDot = BroadcastDot<int32_t, dot_words>;
#ifdef ULNA_HAS_BYTE_DOT
using ByteDot = BroadcastDot<int32_t, dot_bytes>;
#endif
#ifdef ULNA_HAS_BFLOAT_DOT
struct BfloatDot : BroadcastDot<int32_t, dot_bfloats, F32> {
  static constexpr bool masks_padding = true;
  /// Two start in each cycle and take six to finish, so twelve must be under way.
  static constexpr bool is_slow_to_finish = true;
};
#endif
#ifdef ULNA_ISA_AVX2
struct SmallByteDot : BroadcastDot<int32_t, dot_small_bytes> {
  /// Two k-groups of weights take the registers of two rows.
  static constexpr int most_rows = 4;

  template <int Rows, int Vectors>
  ULNA_INLINE static void add_joined(I32 (&sums)[Rows][Vectors], RowPointers<Rows> rows,
                                     int64_t offset, const std::byte* weights) {
    I32 columns[2 * Vectors];
    ULNA_UNROLL
    for (int v = 0; v < 2 * Vectors; ++v) {
      columns[v] = read<I32>(weights + v * vector_bytes);
    }
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const I32 first = splat(read<int32_t>(rows[r] + offset));
      const I32 second = splat(read<int32_t>(rows[r] + offset + k_group_bytes));
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const __m256i both =
            _mm256_add_epi16(bits_as<__m256i>(pair_products(first, columns[v])),
                             bits_as<__m256i>(pair_products(second, columns[Vectors + v])));
        sums[r][v] = add_pairs(sums[r][v], bits_as<I16>(both));
      }
    }
  }

  /// A word's four weights are safe if neither the positive nor the negative ones add up to more
  /// than two small weights may.
  static void find_joins(const std::byte* panel, int64_t k_groups, int64_t vectors,
                         uint8_t* joins) {
    const I32 ones = splat(0x01010101);
    for (int64_t k = 0; k + 1 < k_groups; ++k) {
      I16 is_unsafe{};
      for (int64_t v = k * vectors; v < (k + 1) * vectors; ++v) {
        I16 total{};
        I16 magnitude{};
        for (const int64_t at : {v, v + vectors}) {
          const auto weights = read<__m256i>(panel + at * vector_bytes);
          total += pair_products(ones, bits_as<I32>(weights));
          magnitude += pair_products(bits_as<I32>(_mm256_abs_epi8(weights)), ones);
        }
        is_unsafe |= magnitude + (total < 0 ? -total : total) > 4 * most_small_weight;
      }
      joins[k] = _mm256_movemask_epi8(bits_as<__m256i>(is_unsafe)) == 0 ? 1 : 0;
    }
    joins[k_groups - 1] = 0;
  }
};
#endif

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#endif

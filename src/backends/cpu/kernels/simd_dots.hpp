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
//   settle(sums)            for sums that start at zero and are not yet one to a lane

#ifdef ULNA_ISA_NEON
#include "backends/cpu/kernels/simd_dots_neon.hpp"
#else

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// Copies a k-group of each row to all lanes, which x86 does as part of the load.
template <class Element, auto multiply_add>
struct BroadcastDot {
  using Sum = VectorOf<Element>;
  static constexpr int least_k_groups = 1;
  static constexpr int most_k_groups = 1;

  template <int KGroups, int Rows, int Vectors>
  ULNA_INLINE static void add(Sum (&sums)[Rows][Vectors], RowPointers<Rows> rows, int64_t offset,
                              const std::byte* weights) {
    Sum columns[Vectors];
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      columns[v] = read<Sum>(weights + v * vector_bytes);
    }
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Sum element = splat(read<Element>(rows[r] + offset));
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = multiply_add(sums[r][v], element, columns[v]);
      }
    }
  }
};

ULNA_INLINE F32 dot_floats(F32 sum, F32 a, F32 b) { return fma(a, b, sum); }

using FloatDot = BroadcastDot<float, dot_floats>;
using WordDot = BroadcastDot<int32_t, dot_words>;
#ifdef ULNA_HAS_BYTE_DOT
using ByteDot = BroadcastDot<int32_t, dot_bytes>;
#endif
#ifdef ULNA_ISA_AVX2
using SmallByteDot = BroadcastDot<int32_t, dot_small_bytes>;
#endif

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#endif

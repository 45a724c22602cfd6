#pragma once

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/simd_epilogue.hpp"

// A GEMM's tile of sums: its size, what it starts from, and how it is stored.

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int full_mr = 6;

/// Narrow tiles stop at eight rows: enough sums to cover the latency, and few enough row pointers
/// to stay in registers.
constexpr int narrow_mr = 8;

/// Integer sums wrap round. Only the final ones are known to fit, and not even those if the packed
/// weights come from a forged file.
ULNA_INLINE I32 add_sums(I32 a, I32 b) { return bits_as<I32>(bits_as<U32>(a) + bits_as<U32>(b)); }

ULNA_INLINE F32 add_sums(F32 a, F32 b) { return a + b; }

template <class Dot>
constexpr bool needs_settling = requires(typename Dot::Sum (&sums)[2][1]) {
  Dot::settle(sums);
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

/// Storing some rows or part of a vector takes much code, so all heights and Dots share one copy.
template <class Sum, int Vectors>
[[gnu::noinline]] void finish_ragged(const Sum (&sums)[narrow_mr][Vectors],
                                     const TileEpilogue& epilogue, const TilePlace& place) {
  finish_sums(sums, epilogue, {place.row, place.column, place.rows, place.last_lanes});
}

/// A whole tile is stored with no test, which counts where the depth is small.
template <int MR, int Vectors, class Sum>
ULNA_INLINE void finish_tile(const Sum (&sums)[MR][Vectors], const TileEpilogue& epilogue,
                             const TilePlace& place) {
  if (place.rows == MR && place.last_lanes == lanes) [[likely]] {
    return finish_sums(sums, epilogue, {place.row, place.column, MR, lanes});
  }
  Sum copy[narrow_mr][Vectors];
  ULNA_UNROLL
  for (int i = 0; i < MR * Vectors; ++i) {
    copy[i / Vectors][i % Vectors] = sums[i / Vectors][i % Vectors];
  }
  finish_ragged(copy, epilogue, {place.row, place.column, place.rows, place.last_lanes});
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#pragma once

#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// A vector of sums in float64. With `+=` and `rounded`, a kernel can be written once for this and
/// for F32.
class LongSum {
 public:
  ULNA_INLINE void operator+=(F32 terms) { total_ += __builtin_convertvector(terms, F64); }

  ULNA_INLINE friend F32 rounded(const LongSum& sum) {
    return __builtin_convertvector(sum.total_, F32);
  }

 private:
  using F64 = double __attribute__((vector_size(2 * vector_bytes), aligned(vector_bytes)));

  F64 total_{};
};

ULNA_INLINE F32 rounded(F32 sum) { return sum; }

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

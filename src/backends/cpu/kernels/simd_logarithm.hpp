#pragma once

#include "backends/cpu/kernels/simd_math.hpp"

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// log(1 + x) for x from -1 / 2 to 1, by the series of 2 * atanh(x / (2 + x)).
ULNA_INLINE F32 log_of_one_plus(F32 x) {
  const F32 ratio = x / (2.0F + x);
  return ratio * polynomial(ratio * ratio, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11,
                            2.0F / 13);
}

/// Within 3e-7 of the result.
ULNA_INLINE F32 log(F32 x) {
  constexpr float infinity = __builtin_inff();
  const I32 is_subnormal = x < 0x1p-126F;
  const U32 bits = bits_as<U32>(is_subnormal ? x * 0x1p23F : x);
  // x is a power of two times a factor between the square roots of 1 / 2 and 2.
  const I32 exponent = bits_as<I32>(bits - bits_as<uint32_t>(0.707106781F)) >> 23;
  const F32 factor = bits_as<F32>(bits - (bits_as<U32>(exponent) << 23));
  const F32 result = fma(to_float(exponent - (is_subnormal & 23)), splat(0.693147181F),
                         log_of_one_plus(factor - 1.0F));
  const F32 undefined = x == 0.0F ? splat(-infinity) : splat(__builtin_nanf(""));
  return x > 0.0F ? (x < infinity ? result : x) : undefined;
}

ULNA_INLINE F32 softplus(F32 x) {
  return max(F32{}, x) + log_of_one_plus(exp_of_negative(-abs(x)));
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

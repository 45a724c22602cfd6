#pragma once

#include "backends/cpu/kernels/simd.hpp"

// Transcendental functions on vectors. The polynomials are minimax fits.

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr float log2_e = 1.44269504F;

/// first + x * (second + x * ...)
template <class... Rest>
ULNA_INLINE F32 polynomial(F32 x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return fma(polynomial(x, rest...), x, splat(first));
  }
}

ULNA_INLINE F32 with_sign_of(F32 magnitude, F32 sign) {
  return bits_as<F32>(bits_as<I32>(magnitude) | (bits_as<I32>(sign) & INT32_MIN));
}

/// 2^x as a power of two and a factor near one, within 2e-7 of it. For x <= 128, whose power is
/// infinite. Powers that would be subnormal, and so slow, are zero.
struct Exp2 {
  /// Adding this rounds to an integer, and leaves that plus the exponent's bias in the low bits.
  static constexpr float rounder = 0x1.8p23F + 127;

  ULNA_INLINE explicit Exp2(F32 x) {
    const F32 bounded = max(splat(-127.0F), x);
    const F32 shifted = bounded + rounder;
    power = bits_as<F32>(bits_as<I32>(shifted) << 23);
    factor = polynomial(bounded - (shifted - rounder), 1.0F, 0.693147004F, 0.240222424F,
                        0.0555073358F, 0.00967151299F, 0.00132647273F);
  }

  F32 power;
  F32 factor;
};

ULNA_INLINE F32 exp2_bounded(F32 x) {
  const Exp2 parts(x);
  return parts.power * parts.factor;
}

/// For x <= 0, as in a softmax.
ULNA_INLINE F32 exp_of_negative(F32 x) { return exp2_bounded(x * log2_e); }

ULNA_INLINE F32 exp(F32 x) {
  // The square of the root overflows where the result should.
  const F32 root = exp2_bounded(min(splat(127.0F), x * (log2_e / 2)));
  return root * root;
}

/// For x <= 0.
ULNA_INLINE F32 exp_minus_one(F32 x) {
  const F32 series = x * polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120);
  return x > -0.125F ? series : exp_of_negative(x) - 1.0F;
}

ULNA_INLINE F32 over_one_plus_exp2(F32 x, F32 exponent) {
  const Exp2 parts(min(splat(128.0F), exponent));
  return x / fma(parts.power, parts.factor, splat(1.0F));
}

ULNA_INLINE F32 sigmoid(F32 x) { return over_one_plus_exp2(splat(1.0F), x * -log2_e); }

ULNA_INLINE F32 silu(F32 x) { return over_one_plus_exp2(x, x * -log2_e); }

/// t / (t + 2), where t = 2^y - 1 and y = 2 |x| log2(e). With y as an integer n and a rest r, t is
/// 2^n (2^r - 1) + (2^n - 1), in which nothing cancels near zero.
ULNA_INLINE F32 tanh(F32 x) {
  // From here on the result rounds to 1.
  const F32 magnitude = min(splat(10.0F), abs(x));
  const F32 scale = splat(2 * log2_e);
  const F32 shifted = fma(magnitude, scale, splat(Exp2::rounder));
  const F32 power = bits_as<F32>(bits_as<I32>(shifted) << 23);
  const F32 rest = fma(magnitude, scale, Exp2::rounder - shifted);
  const F32 slope = polynomial(rest, 0.693147182F, 0.240226492F, 0.0555035733F, 0.00961823761F,
                               0.00133907353F, 0.000154035122F);
  const F32 t = fma(power * rest, slope, power - 1.0F);
  return with_sign_of(t / (t + 2.0F), x);
}

/// The normal distribution's tail above x >= 0, which is erfc(x / sqrt(2)) / 2, within 4e-7.
ULNA_INLINE F32 normal_tail(F32 x) {
  return exp2_bounded(polynomial(x, -1.0F, -1.15109134F, -0.459254742F, -0.0525611565F,
                                 0.00739745889F, -0.000520447502F));
}

ULNA_INLINE F32 erf(F32 x) {
  constexpr float slope = 1.12837917F;
  const F32 series = x * polynomial(x * x, slope, -slope / 3, slope / 10, -slope / 42, slope / 216);
  const F32 magnitude = fma(splat(-2.0F), normal_tail(abs(x) * 1.41421356F), splat(1.0F));
  return abs(x) < 0.4F ? series : with_sign_of(magnitude, x);
}

ULNA_INLINE F32 gelu(F32 x) {
  const F32 magnitude = min(splat(16.0F), abs(x));
  return fma(-magnitude, normal_tail(magnitude), max(F32{}, x));
}

ULNA_INLINE F32 gelu_tanh(F32 x) {
  constexpr float scale = -2 * log2_e * 0.797884561F;
  return over_one_plus_exp2(x, x * polynomial(x * x, scale, scale * 0.044715F));
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

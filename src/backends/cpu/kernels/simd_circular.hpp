#pragma once

#include "backends/cpu/kernels/simd_math.hpp"

// Trigonometry on vectors, within 3e-7 of each result. The polynomials are Taylor series.

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// An angle as a number of quarter turns and a rest within an eighth of a turn of zero.
class QuarterTurns {
 public:
  /// Up to here, taking the turns off leaves the rest all the digits of a float.
  static constexpr float largest_angle = 0x1p24F;

  ULNA_INLINE explicit QuarterTurns(F32 angle) {
    using F64 = double __attribute__((vector_size(2 * vector_bytes)));
    // Pi / 2 in two parts. The first is short, so that its multiples are exact.
    constexpr double quarter_high = 0x1.921fb5p0;
    constexpr double quarter_low = 0x1.110b4611a6263p-26;
    constexpr double rounder = 0x1.8p52;
    const F64 x = __builtin_convertvector(abs(angle) <= largest_angle ? angle : F32{}, F64);
    const F64 turns = (x * (1 / (quarter_high + quarter_low)) + rounder) - rounder;
    turns_ = __builtin_convertvector(turns, I32);
    const F32 rest = __builtin_convertvector(x - turns * quarter_high - turns * quarter_low, F32);
    const F32 square = rest * rest;
    sine_ = rest * polynomial(square, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
    cosine_ =
        polynomial(square, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320, -1.0F / 3628800);
  }

  ULNA_INLINE F32 sin() const { return sine_after(turns_); }
  ULNA_INLINE F32 cos() const { return sine_after(turns_ + 1); }

 private:
  ULNA_INLINE F32 sine_after(I32 turns) const {
    const F32 unsigned_sine = (turns & 1) == 0 ? sine_ : cosine_;
    return bits_as<F32>(bits_as<U32>(unsigned_sine) ^ bits_as<U32>(turns & 2) << 30);
  }

  I32 turns_;
  /// Of the rest.
  F32 sine_;
  F32 cosine_;
};

ULNA_INLINE F32 atan(F32 x) {
  // The angle is measured from the nearest of 0, pi / 4 and pi / 2.
  constexpr float eighth_turn = 0.785398163F;
  const F32 slope = abs(x);
  const I32 is_flat = slope < 0.414213562F;
  const I32 is_steep = slope > 2.41421356F;
  const F32 start = is_flat ? F32{} : (is_steep ? splat(2 * eighth_turn) : splat(eighth_turn));
  const F32 rise = is_flat ? slope : (is_steep ? splat(-1.0F) : slope - 1.0F);
  const F32 run = is_flat ? splat(1.0F) : (is_steep ? slope : slope + 1.0F);
  const F32 rest = rise / run;
  const F32 series = polynomial(rest * rest, 1.0F, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9,
                                -1.0F / 11, 1.0F / 13, -1.0F / 15);
  return with_sign_of(fma(rest, series, start), x);
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

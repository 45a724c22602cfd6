#pragma once

#include "backends/cpu/kernels/simd_dots.hpp"

// Dots, as in simd_dots.hpp, of signed bytes of a row with the levels of compact weights. Their
// sums start at zero and take one `RoundedGroup`. None saturates. Each also has:
//   takes_signed    whether 8-bit levels must have 128 taken off first
//   tile_rows       MR

namespace ulna::cpu {
inline namespace ULNA_ISA {

#if defined(ULNA_ISA_AVX2) || defined(ULNA_ISA_AVX512)

/// The products of unsigned and signed bytes, added in pairs as int16.
ULNA_INLINE I32 multiply_byte_pairs(I32 unsigned_bytes, I32 signed_bytes) {
#ifdef ULNA_ISA_AVX2
  return bits_as<I32>(
      _mm256_maddubs_epi16(bits_as<__m256i>(unsigned_bytes), bits_as<__m256i>(signed_bytes)));
#else
  return bits_as<I32>(
      _mm512_maddubs_epi16(bits_as<__m512i>(unsigned_bytes), bits_as<__m512i>(signed_bytes)));
#endif
}

ULNA_INLINE I32 add_word_pairs(I32 words) {
#ifdef ULNA_ISA_AVX2
  return bits_as<I32>(_mm256_madd_epi16(bits_as<__m256i>(words), _mm256_set1_epi16(1)));
#else
  return bits_as<I32>(_mm512_madd_epi16(bits_as<__m512i>(words), _mm512_set1_epi16(1)));
#endif
}

ULNA_INLINE I32 dot_small_levels(I32 sum, I32 row, I32 levels) {
  asm("vpaddw %1, %0, %0" : "+v"(sum) : "v"(multiply_byte_pairs(levels, row)));
  return sum;
}

/// With the signs moved to the row, a pair is at most 2 * 128 * 127.
ULNA_INLINE I32 dot_signed_levels(I32 sum, I32 row, I32 levels) {
#ifdef ULNA_ISA_AVX2
  const __m256i sizes = _mm256_abs_epi8(bits_as<__m256i>(levels));
  const __m256i turned = _mm256_sign_epi8(bits_as<__m256i>(row), bits_as<__m256i>(levels));
#else
  const __m512i sizes = _mm512_abs_epi8(bits_as<__m512i>(levels));
  const auto bytes = bits_as<__m512i>(row);
  const __m512i turned =
      _mm512_mask_sub_epi8(bytes, _mm512_movepi8_mask(bits_as<__m512i>(levels)), __m512i{}, bytes);
#endif
  const I32 pairs = multiply_byte_pairs(bits_as<I32>(sizes), bits_as<I32>(turned));
  return dot_words(sum, pairs, splat(0x00010001));
}

ULNA_INLINE I32 dot_unsigned_levels(I32 sum, I32 row, I32 levels) {
  return dot_bytes(sum, levels, row);
}

/// For levels of up to 4 bits, whose sums fit int16 until the group ends: 16 * 15 * 127 < 2^15.
struct SmallLevelDot : BroadcastDot<int32_t, dot_small_levels> {
  static constexpr bool takes_signed = false;
  static constexpr int tile_rows = 6;

  template <int Rows, int Vectors>
  ULNA_INLINE static void settle(I32 (&sums)[Rows][Vectors]) {
    ULNA_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] = add_word_pairs(sums[i / Vectors][i % Vectors]);
    }
  }
};

/// The sizes of the levels take the registers of two rows.
struct WideLevelDot : BroadcastDot<int32_t, dot_signed_levels> {
  static constexpr bool takes_signed = true;
  static constexpr int tile_rows = 4;
};

struct VnniLevelDot : BroadcastDot<int32_t, dot_unsigned_levels> {
  static constexpr bool takes_signed = false;
  static constexpr int tile_rows = 6;
};

#elif defined(ULNA_ISA_NEON)

/// ARMv8.0 multiplies bytes into int16, where a pair is at most 2 * 128 * 127.
struct LongLevelDot : LaneDot<LongLevelDot, I32> {
  static constexpr bool takes_signed = true;
  static constexpr int tile_rows = 4;

  template <int Lane>
  ULNA_INLINE static void multiply(I32& sum, I32 columns, I32 row, int, int) {
    const auto a = bits_as<int8x16_t>(vdupq_laneq_s32(row, Lane));
    const auto b = bits_as<int8x16_t>(columns);
    sum =
        vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
  }
};

struct SdotLevelDot : ByteDot {
  static constexpr bool takes_signed = true;
  static constexpr int tile_rows = 6;
};

struct SquareLevelDot : ByteSquareDot {
  static constexpr bool takes_signed = true;
  static constexpr int tile_rows = 6;
};

#endif

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/simd_partial.hpp"

#define ULNA_HAS_BYTE_DOT
#define ULNA_HAS_BYTE_PACKS

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int register_count = 16;

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }
ULNA_INLINE F32 min(F32 a, F32 b) { return _mm256_min_ps(a, b); }
ULNA_INLINE F32 max(F32 a, F32 b) { return _mm256_max_ps(a, b); }
ULNA_INLINE F32 sqrt(F32 x) { return _mm256_sqrt_ps(x); }
ULNA_INLINE F32 permute(F32 x, I32 indices) {
  return _mm256_permutevar8x32_ps(x, bits_as<__m256i>(indices));
}
ULNA_INLINE I32 round_to_int(F32 x) { return bits_as<I32>(_mm256_cvtps_epi32(x)); }
ULNA_INLINE F32 round_small(F32 x) {
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ULNA_INLINE I32 widen(const int8_t* source) {
  return bits_as<I32>(_mm256_cvtepi8_epi32(_mm_loadu_si64(source)));
}
ULNA_INLINE I32 widen(const uint8_t* source) {
  return bits_as<I32>(_mm256_cvtepu8_epi32(_mm_loadu_si64(source)));
}
ULNA_INLINE I32 widen(const int16_t* source) {
  return bits_as<I32>(_mm256_cvtepi16_epi32(read<__m128i>(source)));
}

ULNA_INLINE I16 widen_to_words(const int8_t* source) {
  return bits_as<I16>(_mm256_cvtepi8_epi16(read<__m128i>(source)));
}
ULNA_INLINE I16 widen_to_words(const uint8_t* source) {
  return bits_as<I16>(_mm256_cvtepu8_epi16(read<__m128i>(source)));
}

template <class T>
ULNA_INLINE void narrow(T* target, I32 value) {
  const auto all = bits_as<__m256i>(value);
  const __m128i words =
      _mm_packs_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
  if constexpr (sizeof(T) == 2) {
    write(target, words);
  } else if constexpr (std::is_signed_v<T>) {
    _mm_storeu_si64(target, _mm_packs_epi16(words, words));
  } else {
    _mm_storeu_si64(target, _mm_packus_epi16(words, words));
  }
}

ULNA_INLINE I32 pack_to_bytes(const I32 (&x)[4], I16 offset) {
  const auto words = [&](I32 a, I32 b) ULNA_LAMBDA {
    return _mm256_adds_epi16(_mm256_packs_epi32(bits_as<__m256i>(a), bits_as<__m256i>(b)),
                             bits_as<__m256i>(offset));
  };
  const __m256i first = words(x[0], x[1]);
  const __m256i second = words(x[2], x[3]);
  const auto mixed = bits_as<I32>(_mm256_packus_epi16(first, second));
  return __builtin_shufflevector(mixed, mixed, 0, 4, 1, 5, 2, 6, 3, 7);
}

ULNA_INLINE F32 widen_halves(const uint16_t* source) {
  return _mm256_cvtph_ps(read<__m128i>(source));
}
ULNA_INLINE void narrow_to_halves(uint16_t* target, F32 value) {
  write(target, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

/// Masked loads are quick everywhere. Masked stores are not, on AMD processors.
ULNA_INLINE I32 load_bytes(const void* source, int count) {
  if (count % 4 != 0) {
    return load_bytes_in_pieces(source, count);
  }
  const I32 mask = I32{0, 4, 8, 12, 16, 20, 24, 28} < count;
  return bits_as<I32>(
      _mm256_maskload_epi32(static_cast<const int*>(source), bits_as<__m256i>(mask)));
}

/// With an intrinsic for the accumulation, g++ spills the tile and runs at a third of the speed.
ULNA_INLINE I32 dot_words(I32 sum, I32 a, I32 b) {
  const __m256i products = _mm256_madd_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b));
  asm("vpaddd %1, %0, %0" : "+x"(sum) : "x"(products));
  return sum;
}

using DotByte = uint8_t;

/// The sums of neighbouring products of uint8 and int8, saturated.
ULNA_INLINE I16 pair_products(I32 a, I32 b) {
  return bits_as<I16>(_mm256_maddubs_epi16(bits_as<__m256i>(a), bits_as<__m256i>(b)));
}

/// Adds each lane's two words. The ones are read from memory, since a tile has no register left.
ULNA_INLINE I32 add_pairs(I32 sum, I16 pairs) {
  static constexpr I32 word_ones = I32{} + 0x00010001;
  asm("vpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "+x"(pairs) : "m"(word_ones));
  return sum;
}

/// `dot_bytes` without VNNI, for b within 64 of zero.
ULNA_INLINE I32 dot_small_bytes(I32 sum, I32 a, I32 b) {
  return add_pairs(sum, pair_products(a, b));
}

/// AVX-VNNI, in assembly so that nothing else in the file can come to need it.
ULNA_INLINE I32 dot_bytes(I32 sum, I32 a, I32 b) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#pragma once

// g++ 12 warns of the undefined vectors that its own intrinsics start from.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "backends/cpu/kernels/simd_types.hpp"

#define ULNA_HAS_BYTE_DOT
#define ULNA_HAS_BYTE_PACKS
#define ULNA_HAS_BFLOAT_DOT

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int register_count = 32;

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }
ULNA_INLINE F32 min(F32 a, F32 b) { return _mm512_min_ps(a, b); }
ULNA_INLINE F32 max(F32 a, F32 b) { return _mm512_max_ps(a, b); }
ULNA_INLINE F32 sqrt(F32 x) { return _mm512_sqrt_ps(x); }
ULNA_INLINE F32 permute(F32 x, I32 indices) {
  return _mm512_permutexvar_ps(bits_as<__m512i>(indices), x);
}
ULNA_INLINE I32 round_to_int(F32 x) { return bits_as<I32>(_mm512_cvtps_epi32(x)); }
ULNA_INLINE F32 round_small(F32 x) {
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ULNA_INLINE I32 widen(const int8_t* source) {
  return bits_as<I32>(_mm512_cvtepi8_epi32(read<__m128i>(source)));
}
ULNA_INLINE I32 widen(const uint8_t* source) {
  return bits_as<I32>(_mm512_cvtepu8_epi32(read<__m128i>(source)));
}
ULNA_INLINE I32 widen(const int16_t* source) {
  return bits_as<I32>(_mm512_cvtepi16_epi32(read<__m256i>(source)));
}

ULNA_INLINE I16 widen_to_words(const int8_t* source) {
  return bits_as<I16>(_mm512_cvtepi8_epi16(read<__m256i>(source)));
}
ULNA_INLINE I16 widen_to_words(const uint8_t* source) {
  return bits_as<I16>(_mm512_cvtepu8_epi16(read<__m256i>(source)));
}

template <class T>
ULNA_INLINE void narrow(T* target, I32 value) {
  if constexpr (sizeof(T) == 1) {
    write(target, _mm512_cvtepi32_epi8(bits_as<__m512i>(value)));
  } else {
    write(target, _mm512_cvtepi32_epi16(bits_as<__m512i>(value)));
  }
}

/// A masked store of a whole vector would nearly always cross a cache line.
template <class T>
requires(sizeof(T) == 1) ULNA_INLINE void narrow(T* target, I32 value, int count) {
  _mm512_mask_cvtepi32_storeu_epi8(target, UINT16_MAX >> (lanes - count), bits_as<__m512i>(value));
}

ULNA_INLINE I32 pack_to_bytes(const I32 (&x)[4], I16 offset) {
  const auto words = [&](I32 a, I32 b) ULNA_LAMBDA {
    return _mm512_adds_epi16(_mm512_packs_epi32(bits_as<__m512i>(a), bits_as<__m512i>(b)),
                             bits_as<__m512i>(offset));
  };
  const __m512i first = words(x[0], x[1]);
  const __m512i second = words(x[2], x[3]);
  const auto mixed = bits_as<I32>(_mm512_packus_epi16(first, second));
  return __builtin_shufflevector(mixed, mixed, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11,
                                 15);
}

ULNA_INLINE F32 widen_halves(const uint16_t* source) {
  return _mm512_cvtph_ps(read<__m256i>(source));
}
ULNA_INLINE void narrow_to_halves(uint16_t* target, F32 value) {
  write(target, _mm512_maskz_cvtps_ph(UINT16_MAX, value, _MM_FROUND_TO_NEAREST_INT));
}

ULNA_INLINE __mmask64 first_bytes(int count) { return ~uint64_t{0} >> (vector_bytes - count); }

ULNA_INLINE I32 load_bytes(const void* source, int count) {
  return bits_as<I32>(_mm512_maskz_loadu_epi8(first_bytes(count), source));
}

ULNA_INLINE void store_bytes(void* target, I32 value, int count) {
  _mm512_mask_storeu_epi8(target, first_bytes(count), bits_as<__m512i>(value));
}

// With intrinsics for the accumulation, g++ copies and spills the tile.

ULNA_INLINE I32 dot_words(I32 sum, I32 a, I32 b) {
  const __m512i products = _mm512_madd_epi16(bits_as<__m512i>(a), bits_as<__m512i>(b));
  asm("vpaddd %1, %0, %0" : "+v"(sum) : "v"(products));
  return sum;
}

using DotByte = uint8_t;

ULNA_INLINE I32 dot_bytes(I32 sum, I32 a, I32 b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

ULNA_INLINE I16 round_to_bfloats(F32 a, F32 b) {
  I16 rounded;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(rounded) : "vm"(a), "v"(b));
  return rounded;
}

/// Adds each lane's two products of bfloat16s.
ULNA_INLINE F32 dot_bfloats(F32 sum, I32 a, I32 b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

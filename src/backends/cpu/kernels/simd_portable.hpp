#pragma once

#include "backends/cpu/kernels/simd_partial.hpp"

// No intrinsics: the compiler maps these to the architecture's baseline, which is SSE2 on x86-64.

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int register_count = 16;

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }
ULNA_INLINE F32 permute(F32 x, I32 indices) {
  return F32{x[indices[0]], x[indices[1]], x[indices[2]], x[indices[3]]};
}
ULNA_INLINE F32 min(F32 a, F32 b) { return a < b ? a : b; }
ULNA_INLINE F32 max(F32 a, F32 b) { return a > b ? a : b; }

ULNA_INLINE F32 sqrt(F32 x) {
  return F32{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
             __builtin_sqrtf(x[3])};
}

/// Near 1.5 * 2^23 floats are one apart, so adding that rounds, and leaves the integer in the bits.
ULNA_INLINE I32 round_to_int(F32 x) {
  return bits_as<I32>(bits_as<U32>(x + 0x1.8p23F) - bits_as<uint32_t>(0x1.8p23F));
}
ULNA_INLINE F32 round_small(F32 x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

template <class T>
ULNA_INLINE I32 widen(const T* source) {
  return I32{source[0], source[1], source[2], source[3]};
}

template <class T>
ULNA_INLINE I16 widen_to_words(const T* source) {
  return I16{source[0], source[1], source[2], source[3],
             source[4], source[5], source[6], source[7]};
}

template <class T>
ULNA_INLINE void narrow(T* target, I32 value) {
  ULNA_UNROLL
  for (int lane = 0; lane < lanes; ++lane) {
    target[lane] = static_cast<T>(value[lane]);
  }
}

/// The exponent's bias is 127 in a float and 15 in a half.
constexpr uint32_t half_bias_change = 112U << 23;

using Halves = uint16_t __attribute__((vector_size(vector_bytes / 2)));

ULNA_INLINE F32 widen_halves(const uint16_t* source) {
  const U32 bits = __builtin_convertvector(read<Halves>(source), U32);
  const I32 magnitude = bits_as<I32>(bits & 0x7fff);
  const U32 finite = bits_as<U32>(magnitude << 13) + half_bias_change;
  const U32 normal = magnitude < 0x7c00 ? finite : finite + half_bias_change;
  const U32 subnormal = bits_as<U32>(__builtin_convertvector(magnitude, F32) * 0x1p-24F);
  return bits_as<F32>((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000) << 16);
}

ULNA_INLINE void narrow_to_halves(uint16_t* target, F32 value) {
  const U32 bits = bits_as<U32>(value) & INT32_MAX;
  const F32 magnitude = bits_as<F32>(bits);
  const U32 normal = (bits - half_bias_change + 0xfff + (bits >> 13 & 1)) >> 13;
  // Just above 0.5, floats are as far apart as subnormal halves are.
  const U32 subnormal = bits_as<U32>(magnitude + 0.5F) & 0x7ff;
  const U32 finite = magnitude < 0x1p-14F ? subnormal : normal;
  const U32 special = magnitude > 0.0F ? U32{} + 0x7c00 : U32{} + 0x7e00;
  const U32 sign = bits_as<U32>(value) >> 16 & 0x8000;
  write(target, __builtin_convertvector((magnitude < 65520.0F ? finite : special) | sign, Halves));
}

ULNA_INLINE I32 load_bytes(const void* source, int count) {
  return load_bytes_in_pieces(source, count);
}

ULNA_INLINE I32 dot_words(I32 sum, I32 a, I32 b) {
#if defined(__SSE2__)
  // The baseline has this very instruction, and no 32-bit multiply to build it from.
  const auto products = bits_as<U32>(__builtin_ia32_pmaddwd128(bits_as<I16>(a), bits_as<I16>(b)));
#else
  const U32 products =
      bits_as<U32>((a << 16 >> 16) * (b << 16 >> 16)) + bits_as<U32>((a >> 16) * (b >> 16));
#endif
  return bits_as<I32>(bits_as<U32>(sum) + products);
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/simd_partial.hpp"

#define ULNA_HAS_BYTE_DOT
#define ULNA_HAS_BYTE_PACKS
#define ULNA_HAS_BFLOAT_DOT

/// Lets the assembler, but not the compiler, use instructions that are chosen at run time.
#define ULNA_LATER_ARM ".arch armv8.2-a+dotprod+fp16+i8mm+bf16\n\t"

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int register_count = 32;

ULNA_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
ULNA_INLINE F32 min(F32 a, F32 b) { return vminq_f32(a, b); }
ULNA_INLINE F32 max(F32 a, F32 b) { return vmaxq_f32(a, b); }
ULNA_INLINE F32 sqrt(F32 x) { return vsqrtq_f32(x); }
ULNA_INLINE F32 permute(F32 x, I32 indices) {
  const I32 bytes = indices * 0x04040404 + 0x03020100;
  return bits_as<F32>(vqtbl1q_u8(bits_as<uint8x16_t>(x), bits_as<uint8x16_t>(bytes)));
}
ULNA_INLINE I32 round_to_int(F32 x) { return vcvtnq_s32_f32(x); }
ULNA_INLINE F32 round_small(F32 x) { return vrndnq_f32(x); }

ULNA_INLINE I32 widen(const int8_t* source) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(read<uint32_t>(source)))));
}
ULNA_INLINE I32 widen(const uint8_t* source) {
  return bits_as<I32>(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(read<uint32_t>(source))))));
}
ULNA_INLINE I32 widen(const int16_t* source) { return vmovl_s16(read<int16x4_t>(source)); }

ULNA_INLINE I16 widen_to_words(const int8_t* source) { return vmovl_s8(vld1_s8(source)); }
ULNA_INLINE I16 widen_to_words(const uint8_t* source) {
  return bits_as<I16>(vmovl_u8(vld1_u8(source)));
}

template <class T>
ULNA_INLINE void narrow(T* target, I32 value) {
  const int16x4_t words = vmovn_s32(value);
  if constexpr (sizeof(T) == 2) {
    write(target, words);
  } else {
    write(target, vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(words, words))), 0));
  }
}

ULNA_INLINE I32 pack_to_bytes(const I32 (&x)[4], I16 offset) {
  const int16x8_t first = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x[0]), x[1]), offset);
  const int16x8_t second = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(x[2]), x[3]), offset);
  return bits_as<I32>(vqmovun_high_s16(vqmovun_s16(first), second));
}

ULNA_INLINE F32 widen_halves(const uint16_t* source) {
  return vcvt_f32_f16(read<float16x4_t>(source));
}
ULNA_INLINE void narrow_to_halves(uint16_t* target, F32 value) {
  write(target, vcvt_f16_f32(value));
}

ULNA_INLINE I32 load_bytes(const void* source, int count) {
  return load_bytes_in_pieces(source, count);
}

using DotByte = int8_t;

ULNA_INLINE I32 dot_bytes(I32 sum, I32 a, I32 b) {
  asm(ULNA_LATER_ARM "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}

ULNA_INLINE I16 round_to_bfloats(F32 a, F32 b) {
  I16 rounded;
  asm(ULNA_LATER_ARM "bfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s"
      : "=&w"(rounded)
      : "w"(a), "w"(b));
  return rounded;
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

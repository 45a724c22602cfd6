#pragma once

// The vector types, on which the header of each instruction set builds; see simd.hpp.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backends/cpu/isa.hpp"

#define ULNA_INLINE [[gnu::always_inline]] inline

/// Goes after the parameters of a lambda that takes or gives vectors.
#define ULNA_LAMBDA __attribute__((always_inline))

/// Tiles stay in registers only if every loop over them is unrolled. Instrumented code gains
/// nothing from that, and would take minutes to compile.
#ifdef __SANITIZE_ADDRESS__
#define ULNA_UNROLL
#else
#define ULNA_UNROLL _Pragma("GCC unroll 32")
#endif

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr Isa this_isa = Isa::ULNA_ISA;
constexpr int lanes = this_isa == Isa::avx512 ? 16 : (this_isa == Isa::avx2 ? 8 : 4);
constexpr int vector_bytes = 4 * lanes;

using F32 = float __attribute__((vector_size(vector_bytes)));
using I32 = int32_t __attribute__((vector_size(vector_bytes)));
using U32 = uint32_t __attribute__((vector_size(vector_bytes)));
using I16 = int16_t __attribute__((vector_size(vector_bytes)));
using Bytes = uint8_t __attribute__((vector_size(vector_bytes)));

/// Where the rows of a tile start.
template <int Rows>
using RowPointers = const std::byte* const (&)[Rows];

/// The same bits as another type.
template <class To, class From>
ULNA_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

/// Reads from an address of any alignment.
template <class T>
ULNA_INLINE T read(const void* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
ULNA_INLINE void write(void* address, T value) {
  __builtin_memcpy(address, &value, sizeof value);
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

#pragma once

// The vector layer, for the files of this folder only. Arithmetic, comparisons and `mask ? a : b`
// are the compiler's own vector operators; a header for each instruction set adds what they lack.
//
// The contract of a kernel file
// -----------------------------
// kernels.cmake compiles each .cpp file here once for each instruction set, with two macros:
//   ULNA_ISA                   its name in `Isa`: portable, avx2, avx512 or neon
//   ULNA_ISA_<NAME>            the same in capitals, for #ifdef
// The file defines `Family::of<this_isa>()`, its table of kernels (see isa.hpp). What the simd_
// headers define is in the inline namespace ULNA_ISA, so that the copies stay apart.
//
// The header of each instruction set, simd_<name>.hpp, must define:
//   register_count
//   fma(a, b, c)               a * b + c; fused or not, so never for an integer op's formula
//   min(a, b), max(a, b)       of floats; NaN if b is NaN
//   sqrt(x)
//   permute(x, indices)        lane i gets x[indices[i]]
//   round_to_int(x)            ties to even, for |x| < 2^22
//   round_small(x)             the same as a float, whose zero may have either sign
//   widen(const T*)            `lanes` 8- or 16-bit integers
//   widen_to_words(const T*)   `2 * lanes` 8-bit integers
//   narrow(T*, I32)            stores lanes that are within T's range; only AVX2 saturates others
//   widen_halves(p)            `lanes` float16s, as floats
//   narrow_to_halves(p, F32)   stores them, rounded to the nearest with ties to even
//   load_bytes(p, count)       under a vector's bytes, and zeros; touches nothing beyond
//   store_bytes(p, v, count)
//   dot_words(sum, a, b)       adds each lane's two int16 products, and wraps round (not on NEON)
// and may define:
//   narrow(T*, I32, count)     the first lanes, as bytes
// and, if it defines the macro ULNA_HAS_BYTE_DOT, the type `DotByte` and:
//   dot_bytes(sum, a, b)       the same for four bytes: a is `DotByte`, and b is int8
// and, if it defines the macro ULNA_HAS_BYTE_PACKS:
//   pack_to_bytes(x[4], n)     their lanes in turn plus n, saturated to uint8
// and, if it defines the macro ULNA_HAS_BFLOAT_DOT:
//   round_to_bfloats(a, b)     the lanes of a and then of b, to the nearest with ties to even
// GEMM's inner loops are built from those in simd_dots.hpp, or for NEON in simd_dots_neon.hpp.
//
// These files are compiled with wider flags than the rest. An inline function that they share with
// it could be emitted with those flags and picked by the linker, so keep kernels in an unnamed
// namespace, and take only types and trivial functions from other headers.

#include <utility>

#include "backends/cpu/kernels/simd_types.hpp"

#if defined(ULNA_ISA_AVX512)
#include "backends/cpu/kernels/simd_avx512.hpp"
#elif defined(ULNA_ISA_AVX2)
#include "backends/cpu/kernels/simd_avx2.hpp"
#elif defined(ULNA_ISA_NEON)
#include "backends/cpu/kernels/simd_neon.hpp"
#else
#include "backends/cpu/kernels/simd_portable.hpp"
#endif

namespace ulna::cpu {
inline namespace ULNA_ISA {

// Subtracting zero keeps the sign of a negative zero.
ULNA_INLINE F32 splat(float value) { return value - F32{}; }
ULNA_INLINE I32 splat(int32_t value) { return value - I32{}; }

ULNA_INLINE F32 to_float(I32 x) { return __builtin_convertvector(x, F32); }
ULNA_INLINE I32 min(I32 a, I32 b) { return a < b ? a : b; }
ULNA_INLINE I32 max(I32 a, I32 b) { return a > b ? a : b; }
ULNA_INLINE F32 abs(F32 x) { return bits_as<F32>(bits_as<I32>(x) & INT32_MAX); }

/// NaN stays NaN.
ULNA_INLINE F32 clamp(F32 x, F32 low, F32 high) { return min(high, max(low, x)); }

/// For a loaded vector with several uses. On x86, g++ would load it again in each of them.
ULNA_INLINE F32 in_register(F32 x) {
#if defined(ULNA_ISA_AVX512) || defined(ULNA_ISA_AVX2)
  asm("" : "+v"(x));
#endif
  return x;
}

/// Floats load as F32, and integers of up to 32 bits as I32.
template <class T>
using VectorOf = std::conditional_t<std::is_same_v<T, float>, F32, I32>;

template <class T>
ULNA_INLINE VectorOf<T> load(const T* source) {
  if constexpr (sizeof(T) == 4) {
    return read<VectorOf<T>>(source);
  } else {
    return widen(source);
  }
}

/// The first `count` lanes, from 1 to `lanes`. The rest are zero.
template <class T>
ULNA_INLINE VectorOf<T> load(const T* source, int count) {
  if (count == lanes) {
    return load(source);
  }
  const I32 raw = load_bytes(source, count * static_cast<int>(sizeof(T)));
  return load(reinterpret_cast<const T*>(&raw));
}

/// Integers must be within T's range.
template <class T>
ULNA_INLINE void store(T* target, VectorOf<T> value) {
  if constexpr (sizeof(T) == 4) {
    write(target, value);
  } else {
    narrow(target, value);
  }
}

template <class T>
ULNA_INLINE void store(T* target, VectorOf<T> value, int count) {
  if (count == lanes) {
    return store(target, value);
  }
  if constexpr (requires { narrow(target, value, count); }) {
    return narrow(target, value, count);
  }
  I32 raw{};
  store(reinterpret_cast<T*>(&raw), value);
  store_bytes(target, raw, count * static_cast<int>(sizeof(T)));
}

/// 0, 1, ..., lanes - 1
ULNA_INLINE I32 lane_numbers() {
  constexpr int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return read<I32>(numbers);
}

/// Lane i gets lane i ^ Distance.
template <int Distance, class V>
ULNA_INLINE V swap_lanes(V x) {
  return [&]<int... lane>(std::integer_sequence<int, lane...>) {
    return __builtin_shufflevector(x, x, (lane ^ Distance)...);
  }
  (std::make_integer_sequence<int, lanes>());
}

template <int Distance = lanes / 2, class V>
ULNA_INLINE auto sum_of_lanes(V x) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return sum_of_lanes<Distance / 2>(x + swap_lanes<Distance>(x));
  }
}

template <int Distance = lanes / 2, class V>
ULNA_INLINE auto max_of_lanes(V x) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return max_of_lanes<Distance / 2>(max(x, swap_lanes<Distance>(x)));
  }
}

/// Calls `body(offset, count)` over `size` elements, a vector at a time. The count is `lanes`,
/// as a constant, for all but a last partial vector.
template <class Body>
ULNA_INLINE void for_each_vector(int64_t size, const Body& body) {
  int64_t offset = 0;
  for (; offset + lanes <= size; offset += lanes) {
    body(offset, std::integral_constant<int, lanes>());
  }
  if (offset < size) {
    body(offset, static_cast<int>(size - offset));
  }
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

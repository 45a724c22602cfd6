#pragma once

#include "backends/cpu/kernels/halves.hpp"
#include "backends/cpu/kernels/simd_epilogue.hpp"

// Vectors of halves, for NEON. Their arithmetic is in assembly, since ARMv8.0 can only convert
// them.

#ifdef ULNA_ISA_NEON
namespace ulna::cpu {
inline namespace ULNA_ISA {

using F16 = float16x8_t;

ULNA_INLINE F16 to_halves(F32 first, F32 second) {
  return vcvt_high_f16_f32(vcvt_f16_f32(first), second);
}
ULNA_INLINE F32 first_floats(F16 x) { return vcvt_f32_f16(vget_low_f16(x)); }
ULNA_INLINE F32 second_floats(F16 x) { return vcvt_high_f32_f16(x); }

/// The first `count`, from 1 to `half_lanes`. The rest are zero.
ULNA_INLINE F16 load_halves(const uint16_t* source, int count = half_lanes) {
  return count == half_lanes ? read<F16>(source) : bits_as<F16>(load_bytes(source, 2 * count));
}

ULNA_INLINE void store_halves(uint16_t* target, F16 value, int count = half_lanes) {
  if (count == half_lanes) {
    write(target, value);
  } else {
    store_bytes(target, bits_as<I32>(value), 2 * count);
  }
}

// These two take up to `lanes` elements, which are floats in the register.

template <class T>
ULNA_INLINE F32 load_reals(const T* source, int count) {
  if constexpr (std::is_same_v<T, float>) {
    return load(source, count);
  } else {
    return count == lanes ? widen_halves(source) : first_floats(load_halves(source, count));
  }
}

ULNA_INLINE void store_as_halves(uint16_t* target, F32 value, int count) {
  if (count == lanes) {
    narrow_to_halves(target, value);
  } else {
    store_halves(target, to_halves(value, value), count);
  }
}

/// Calls `body(offset, count)` as `for_each_vector` does, for vectors of halves.
template <class Body>
ULNA_INLINE void for_each_half_vector(int64_t size, const Body& body) {
  int64_t offset = 0;
  for (; offset + half_lanes <= size; offset += half_lanes) {
    body(offset, std::integral_constant<int, half_lanes>());
  }
  if (offset < size) {
    body(offset, static_cast<int>(size - offset));
  }
}

ULNA_INLINE F16 fma(F16 a, F16 b, F16 c) {
  asm(ULNA_LATER_ARM "fmla %0.8h, %1.8h, %2.8h" : "+w"(c) : "w"(a), "w"(b));
  return c;
}

#define ULNA_HALF_OPERATION(name, instruction)                                         \
  ULNA_INLINE F16 name(F16 a, F16 b) {                                                 \
    F16 y;                                                                             \
    asm(ULNA_LATER_ARM instruction " %0.8h, %1.8h, %2.8h" : "=w"(y) : "w"(a), "w"(b)); \
    return y;                                                                          \
  }

// Each passes a NaN on.
ULNA_HALF_OPERATION(add_halves, "fadd")
ULNA_HALF_OPERATION(multiply_halves, "fmul")
ULNA_HALF_OPERATION(min, "fmin")
ULNA_HALF_OPERATION(max, "fmax")
#undef ULNA_HALF_OPERATION

/// `finish_real`, for an output or a residual that may be halves.
template <int Rows, int Vectors>
ULNA_INLINE void finish_in_halves(const F32 (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                                  const TilePlace& place) {
  const bool stores_halves = epilogue.form == OutputForm::halves;
  if (!stores_halves && !epilogue.residual_in_halves) {
    return finish_real(sums, epilogue, place);
  }
  // The stores could change the epilogue, for all that the compiler knows.
  const TileEpilogue own = epilogue;
  const F32 low = splat(own.low);
  const F32 high = splat(own.high);
  const auto for_each_sum = [&](const auto& finish) ULNA_LAMBDA {
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      if (r >= place.rows) {
        break;
      }
      std::byte* output = own.output + (place.row + r) * own.output_stride;
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        finish(sums[r][v], output, place.row + r, place.column + v * lanes,
               v == Vectors - 1 ? place.last_lanes : lanes);
      }
    }
  };
  if (own.residual == nullptr) {
    return for_each_sum([&](F32 sum, std::byte* y, int64_t, int64_t column, int count) ULNA_LAMBDA {
      store_as_halves(reinterpret_cast<uint16_t*>(y) + column, clamp(sum, low, high), count);
    });
  }
  for_each_sum([&](F32 sum, std::byte* y, int64_t row, int64_t column, int count) ULNA_LAMBDA {
    const int64_t at = row * own.residual_stride + column;
    sum += own.residual_in_halves
               ? load_reals(reinterpret_cast<const uint16_t*>(own.residual) + at, count)
               : load(own.residual + at, count);
    if (stores_halves) {
      store_as_halves(reinterpret_cast<uint16_t*>(y) + column, clamp(sum, low, high), count);
    } else {
      store(reinterpret_cast<float*>(y) + column, clamp(sum, low, high), count);
    }
  });
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu
#endif

#pragma once

#include "backends/cpu/kernels/simd.hpp"
#include "ops/integer.hpp"

// Integers whose type is a run-time value: int8, uint8, int16 or int32. One kernel then serves
// every mixture of them, and where the type is a constant the choice costs nothing.

namespace ulna::cpu {
inline namespace ULNA_ISA {

ULNA_INLINE I32 load_integers(const void* data, DataType dtype, int64_t index, int count) {
  if (dtype == DataType::int8) {
    return load(static_cast<const int8_t*>(data) + index, count);
  }
  if (dtype == DataType::uint8) {
    return load(static_cast<const uint8_t*>(data) + index, count);
  }
  if (dtype == DataType::int16) {
    return load(static_cast<const int16_t*>(data) + index, count);
  }
  return load(static_cast<const int32_t*>(data) + index, count);
}

ULNA_INLINE void store_integers(void* data, DataType dtype, int64_t index, I32 value, int count) {
  if (dtype == DataType::int8) {
    store(static_cast<int8_t*>(data) + index, value, count);
  } else if (dtype == DataType::uint8) {
    store(static_cast<uint8_t*>(data) + index, value, count);
  } else if (dtype == DataType::int16) {
    store(static_cast<int16_t*>(data) + index, value, count);
  } else {
    store(static_cast<int32_t*>(data) + index, value, count);
  }
}

/// Calls `body(dtypes...)`, with constants in the usual case that all are one 8-bit type.
template <class Body, class... Types>
ULNA_INLINE void favouring_bytes(const Body& body, Types... dtypes) {
  if (((dtypes == DataType::int8) && ...)) {
    body(Types(DataType::int8)...);
  } else if (((dtypes == DataType::uint8) && ...)) {
    body(Types(DataType::uint8)...);
  } else {
    body(dtypes...);
  }
}

/// `op::Requantize` on vectors.
class VectorRequantize {
 public:
  ULNA_INLINE explicit VectorRequantize(const op::Requantize& output)
      : low_(splat(static_cast<float>(output.min - output.zero_point))),
        high_(splat(static_cast<float>(output.max - output.zero_point))),
        zero_(splat(output.zero_point)) {}

  ULNA_INLINE I32 operator()(F32 value) const {
    // The `max` of NEON would keep a NaN.
    const F32 raised = this_isa == Isa::neon ? (value > low_ ? value : low_) : max(value, low_);
    return round_to_int(min(raised, high_)) + zero_;
  }

 private:
  F32 low_;
  F32 high_;
  I32 zero_;
};

ULNA_INLINE I32 is_number(F32 x) { return x >= -__builtin_inff(); }

/// The larger of two floats, or NaN if either is.
ULNA_INLINE F32 max_or_nan(F32 a, F32 b) { return is_number(b) ? max(b, a) : b; }

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

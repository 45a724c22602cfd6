#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace ulna::cpu {
inline namespace ULNA_ISA {

#ifdef ULNA_HAS_BYTE_PACKS
constexpr bool has_byte_packs = true;
#else
constexpr bool has_byte_packs = false;
I32 pack_to_bytes(const I32 (&x)[4], I16 offset);
#endif

/// round(clamp(x)) + zero point, from four vectors of floats to one of int8 or uint8. Most of that
/// is done on packed lanes, which takes a fraction of the instructions. On x86, NaN gives the
/// lowest result.
class BytePacker {
 public:
  ULNA_INLINE BytePacker(float low, float high, int32_t zero_point)
      : high_(splat(high)),
        minus_low_(static_cast<int16_t>(-low) - I16{}),
        lowest_(static_cast<uint8_t>(static_cast<int32_t>(low) + zero_point) - Bytes{}) {}

  /// `value(i)` gives the vectors.
  template <class Value>
  ULNA_INLINE I32 operator()(const Value& value) const {
    I32 rounded[4];
    ULNA_UNROLL
    for (int i = 0; i < 4; ++i) {
      // What int32 cannot hold becomes its lowest, which is right for all that is left.
      rounded[i] = round_to_int(min(high_, value(i)));
    }
    // Counted from the lowest result, saturation is the lower clamp.
    return bits_as<I32>(bits_as<Bytes>(pack_to_bytes(rounded, minus_low_)) + lowest_);
  }

 private:
  F32 high_;
  I16 minus_low_;
  Bytes lowest_;
};

/// Stores `Count` quarters of a vector, from the `First` on.
template <int First, int Count>
ULNA_INLINE void store_quarters(std::byte* target, I32 bytes) {
  constexpr int quarter = lanes / 4;
  [&]<int... lane>(std::integer_sequence<int, lane...>) ULNA_LAMBDA {
    write(target, __builtin_shufflevector(bytes, bytes, (First * quarter + lane)...));
  }
  (std::make_integer_sequence<int, Count * quarter>());
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

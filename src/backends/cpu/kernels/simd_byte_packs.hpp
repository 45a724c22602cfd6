#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace ulna::cpu {
inline namespace ULNA_ISA {

#ifdef ULNA_HAS_BYTE_PACKS
template <class T>
constexpr bool packs_to = sizeof(T) == 1;
#else
template <class T>
constexpr bool packs_to = false;

template <class T>
I32 pack_to_bytes(const I32 (&x)[4], I16 offset);
#endif

/// round(clamp(x)) + zero point, from four vectors of floats to one of bytes. All but the first two
/// steps are done on packed lanes, which takes a fraction of the instructions. NaN gives the
/// lowest.
template <class T>
requires packs_to<T>
class BytePacker {
 public:
  ULNA_INLINE BytePacker(float low, float high, int32_t zero_point)
      : high_(splat(high)),
        zero_point_(static_cast<int16_t>(zero_point) - I16{}),
        lowest_(static_cast<T>(static_cast<int32_t>(low) + zero_point) - Bytes{}) {}

  /// `value(i)` gives the vectors.
  template <class Value>
  ULNA_INLINE I32 operator()(const Value& value) const {
    I32 rounded[4];
    ULNA_UNROLL
    for (int i = 0; i < 4; ++i) {
      // What int32 cannot hold becomes its lowest, which is right for all that is left.
      rounded[i] = round_to_int(min(high_, value(i)));
    }
    const auto bytes = bits_as<Bytes>(pack_to_bytes<T>(rounded, zero_point_));
    return bits_as<I32>(bytes > lowest_ ? bytes : lowest_);
  }

 private:
  using Bytes [[gnu::vector_size(vector_bytes)]] = T;

  F32 high_;
  I16 zero_point_;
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

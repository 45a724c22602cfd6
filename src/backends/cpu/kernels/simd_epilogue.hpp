#pragma once

#include "backends/cpu/kernels/simd_byte_packs.hpp"
#include "backends/cpu/kernels/tile_epilogue.hpp"

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// A tile takes three quarters of the registers for its sums, and the rest for its operands.
constexpr int panel_vectors = register_count / 8;

/// A tile's place in its block.
struct TilePlace {
  int64_t row;
  int64_t column;
  /// How many of the tile's rows, and of its last vector's lanes, are real.
  int rows;
  int last_lanes;
};

ULNA_INLINE F32 as_float(F32 x) { return x; }
ULNA_INLINE F32 as_float(I32 x) { return to_float(x); }

/// Stores `convert(sum, row, vector, count)` for each of a tile's sums.
template <class T, int Rows, int Vectors, class Sum, class Convert>
ULNA_INLINE void store_tile(const Sum (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                            const TilePlace& place, const Convert& convert) {
  const int64_t stride = epilogue.output_stride;
  std::byte* row = epilogue.output + place.row * stride + place.column * sizeof(T);
  ULNA_UNROLL
  for (int r = 0; r < Rows; ++r) {
    if (r >= place.rows) {
      break;
    }
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const int count = v == Vectors - 1 ? place.last_lanes : lanes;
      store(reinterpret_cast<T*>(row) + v * lanes, convert(sums[r][v], r, v, count), count);
    }
    row += stride;
  }
}

template <int Rows, int Vectors, class Sum>
ULNA_INLINE void finish_real(const Sum (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                             const TilePlace& place) {
  const F32 low = splat(epilogue.low);
  const F32 high = splat(epilogue.high);
  if (epilogue.residual == nullptr) {
    return store_tile<float>(sums, epilogue, place, [&](Sum sum, int, int, int) ULNA_LAMBDA {
      return clamp(as_float(sum), low, high);
    });
  }
  const int64_t stride = epilogue.residual_stride;
  const float* residual = epilogue.residual + place.row * stride + place.column;
  store_tile<float>(sums, epilogue, place, [&](Sum sum, int r, int v, int count) ULNA_LAMBDA {
    return clamp(as_float(sum) + load(residual + r * stride + v * lanes, count), low, high);
  });
}

/// Takes a whole tile's sums four at a time, row by row.
template <int Rows, int Vectors, class Sum>
ULNA_INLINE void finish_packed(const Sum (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                               const TilePlace& place) {
  const BytePacker pack(epilogue.low, epilogue.high, epilogue.zero_point);
  const float* multipliers = epilogue.multipliers + place.column;
  const int64_t stride = epilogue.output_stride;
  std::byte* output = epilogue.output + place.row * stride + place.column;
  // The vectors that one store can take.
  constexpr int run = Vectors % 4 == 0 ? 4 : (Vectors % 2 == 0 ? 2 : 1);
  ULNA_UNROLL
  for (int first = 0; first < Rows * Vectors; first += 4) {
    const I32 bytes = pack([&](int i) ULNA_LAMBDA {
      const int v = (first + i) % Vectors;
      return as_float(sums[(first + i) / Vectors][v]) * load(multipliers + v * lanes);
    });
    const auto target = [&](int i) ULNA_LAMBDA {
      return output + (first + i) / Vectors * stride + (first + i) % Vectors * lanes;
    };
    [&]<int... i>(std::integer_sequence<int, i...>) ULNA_LAMBDA {
      (store_quarters<i * run, run>(target(i * run), bytes), ...);
    }
    (std::make_integer_sequence<int, 4 / run>());
  }
}

/// T is float for the centred form, and uint8 for all bytes.
template <class T, int Rows, int Vectors, class Sum>
ULNA_INLINE void finish_requantized(const Sum (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                                    const TilePlace& place) {
  if constexpr (has_byte_packs && sizeof(T) == 1 && Rows * Vectors % 4 == 0) {
    // Only where the compiler knows the tile to be whole, or both ways would take room.
    const bool is_whole = place.rows == Rows && place.last_lanes == lanes;
    if (__builtin_constant_p(is_whole) && is_whole) {
      return finish_packed(sums, epilogue, place);
    }
  }
  const F32 low = splat(epilogue.low);
  const F32 high = splat(epilogue.high);
  const I32 zero_point = splat(epilogue.zero_point);
  const float* multipliers = epilogue.multipliers + place.column;
  store_tile<T>(sums, epilogue, place, [&](Sum sum, int, int v, int) ULNA_LAMBDA {
    const F32 scaled = clamp(as_float(sum) * load(multipliers + v * lanes), low, high);
    if constexpr (std::is_same_v<T, float>) {
      return round_small(scaled);
    } else if constexpr (sizeof(T) == 1 && this_isa == Isa::avx2) {
      return (round_to_int(scaled) + zero_point) & UINT8_MAX;  // Its `narrow` saturates.
    } else {
      return round_to_int(scaled) + zero_point;
    }
  });
}

/// For sums that are integers, whether held as such or exactly as floats.
template <int Rows, int Vectors, class Sum>
ULNA_INLINE void finish_integer(const Sum (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                                const TilePlace& place) {
  switch (epilogue.form) {
    case OutputForm::centred:
      return finish_requantized<float>(sums, epilogue, place);
    case OutputForm::bytes:
      return finish_requantized<uint8_t>(sums, epilogue, place);
    default:
      return finish_requantized<int16_t>(sums, epilogue, place);
  }
}

template <int Rows, int Vectors>
ULNA_INLINE void finish_sums(const F32 (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                             const TilePlace& place) {
  finish_real(sums, epilogue, place);
}

template <int Rows, int Vectors>
ULNA_INLINE void finish_sums(const I32 (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                             const TilePlace& place) {
  if (epilogue.form == OutputForm::real) {
    store_tile<float>(sums, epilogue, place,
                      [](I32 sum, int, int, int) ULNA_LAMBDA { return to_float(sum); });
  } else if (epilogue.form == OutputForm::int32) {
    store_tile<int32_t>(sums, epilogue, place,
                        [](I32 sum, int, int, int) ULNA_LAMBDA { return sum; });
  } else {
    finish_integer(sums, epilogue, place);
  }
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

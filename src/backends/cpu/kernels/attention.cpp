#include "backends/cpu/kernels/attention.hpp"

#include "backends/cpu/kernels/simd_math.hpp"

namespace ulna::cpu {
namespace {

constexpr float minus_infinity = -__builtin_inff();

/// Each lane adds up this many weights in float32, and then hands them on to a double.
constexpr int64_t weights_per_lane = 256;

/// Turns products into scores, and gives the highest. Those of the padding become -infinity.
template <bool Selects>
float make_scores(float* row, int64_t size, ScoreTerms terms) {
  F32 highest = splat(terms.sink);
  for_each_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA {
    F32 score = load(row + i) * terms.scale;
    if (terms.cap != 0) {
      score = tanh(score / terms.cap) * terms.cap;
    }
    if constexpr (Selects) {
      score = load(terms.visible + i, count) != 0 ? score : splat(terms.fill);
    }
    if (terms.bias != nullptr) {
      score += load(terms.bias + i, count);
    }
    if (count < lanes) {
      score = lane_numbers() < int{count} ? score : splat(minus_infinity);
    }
    highest = max(score, highest);
    store(row + i, score);
  });
  return max_of_lanes(highest);
}

Weighing weigh(float* row, int64_t size, const ScoreTerms& terms) {
  const float highest = terms.visible != nullptr ? make_scores<true>(row, size, terms)
                                                 : make_scores<false>(row, size, terms);
  const F32 shift = splat(highest == minus_infinity ? 0 : highest);
  constexpr int64_t block = weights_per_lane * lanes;
  double total = terms.sink == minus_infinity ? 0 : exp_of_negative(terms.sink - shift)[0];
  for (int64_t first = 0; first < size; first += block) {
    const int64_t end = size - first < block ? size : first + block;
    F32 sums{};
    for (int64_t i = first; i < end; i += lanes) {
      const F32 weight = exp_of_negative(load(row + i) - shift);
      sums += weight;
      store(row + i, weight);
    }
    total += sum_of_lanes(sums);
  }
  return {highest, static_cast<float>(total)};
}

/// Lane i gets the sum of the lanes of vectors[i].
template <int Count>
ULNA_INLINE F32 sums_of_lanes(const F32 (&vectors)[Count]) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    constexpr int half = Count / 2;
    const I32 is_upper = (lane_numbers() & half) != 0;
    F32 folded[half];
    ULNA_UNROLL
    for (int i = 0; i < half; ++i) {
      const F32 a = vectors[i];
      const F32 b = vectors[i + half];
      folded[i] = (is_upper ? b : a) + swap_lanes<half>(is_upper ? a : b);
    }
    return sums_of_lanes(folded);
  }
}

void score(const float* const* queries, int64_t rows, const CacheRows& keys,
           const CacheRows& values, float* products, int64_t stride) {
  constexpr int64_t floats_per_cache_line = cache_line_bytes / sizeof(float);
  for (int64_t first = 0; first < keys.count; first += lanes) {
    const float* key_rows[lanes];
    ULNA_UNROLL
    for (int i = 0; i < lanes; ++i) {
      const int64_t key = first + i < keys.count ? first + i : first;
      key_rows[i] = keys.data + key * keys.stride;
      for (int64_t e = 0; e < values.width; e += floats_per_cache_line) {
        __builtin_prefetch(values.data + key * values.stride + e, 0, 2);
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      F32 sums[lanes] = {};
      for_each_vector(keys.width, [&](int64_t d, auto count) ULNA_LAMBDA {
        const F32 query = load(queries[row] + d, count);
        ULNA_UNROLL
        for (int i = 0; i < lanes; ++i) {
          sums[i] = fma(query, load(key_rows[i] + d, count), sums[i]);
        }
      });
      store(products + row * stride + first, sums_of_lanes(sums));
    }
  }
}

/// The columns from `first` on: `Vectors` at a time while that many are left, and then fewer.
template <int Vectors>
void mix_columns(const float* weights, const CacheRows& values, int64_t first, float* results) {
  for (; values.width - first > int64_t{Vectors - 1} * lanes; first += int64_t{Vectors} * lanes) {
    const int64_t left = values.width - first - int64_t{Vectors - 1} * lanes;
    const int last_lanes = left < lanes ? static_cast<int>(left) : lanes;
    F32 sums[Vectors] = {};
    for (int64_t key = 0; key < values.count; ++key) {
      const F32 weight = splat(weights[key]);
      const float* value = values.data + key * values.stride + first;
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums[v] =
            fma(weight, load(value + v * lanes, v == Vectors - 1 ? last_lanes : lanes), sums[v]);
      }
    }
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(results + first + v * lanes, sums[v], v == Vectors - 1 ? last_lanes : lanes);
    }
  }
  if constexpr (Vectors > 1) {
    mix_columns<Vectors / 2>(weights, values, first, results);
  }
}

void mix(const float* weights, const CacheRows& values, float* sums) {
  // Two multiply-add units with a latency of four cycles.
  mix_columns<8>(weights, values, 0, sums);
}

}  // namespace

template <Isa>
const AttentionKernels& AttentionKernels::of() {
  static constexpr AttentionKernels kernels{cpu::weigh, cpu::score, cpu::mix};
  return kernels;
}

template const AttentionKernels& AttentionKernels::of<this_isa>();

}  // namespace ulna::cpu

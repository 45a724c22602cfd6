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
  F32 highest = splat(minus_infinity);
  for_each_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA {
    F32 score = load(row + i) * terms.scale;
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

float weigh(float* row, int64_t size, const ScoreTerms& terms) {
  const float highest = terms.visible != nullptr ? make_scores<true>(row, size, terms)
                                                 : make_scores<false>(row, size, terms);
  const F32 shift = splat(highest == minus_infinity ? 0 : highest);
  constexpr int64_t block = weights_per_lane * lanes;
  double total = 0;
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
  return static_cast<float>(total);
}

}  // namespace

template <Isa>
const AttentionKernels& AttentionKernels::of() {
  static constexpr AttentionKernels kernels{cpu::weigh};
  return kernels;
}

template const AttentionKernels& AttentionKernels::of<this_isa>();

}  // namespace ulna::cpu

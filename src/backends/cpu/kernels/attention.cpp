#include "backends/cpu/kernels/attention.hpp"

#include "backends/cpu/kernels/simd_math.hpp"

namespace ulna::cpu {
namespace {

float weigh(float* scores, int64_t size, float scale, const float* mask) {
  constexpr float minus_infinity = -__builtin_inff();
  F32 largest = splat(minus_infinity);
  for_each_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA {
    F32 score = load(scores + i) * scale;
    if (mask != nullptr) {
      score += load(mask + i, count);
    }
    if (count < lanes) {
      score = lane_numbers() < int{count} ? score : splat(minus_infinity);
    }
    largest = max(score, largest);
    store(scores + i, score);
  });

  const float peak = max_of_lanes(largest);
  const F32 shift = splat(peak == minus_infinity ? 0 : peak);
  F32 sums{};
  for (int64_t i = 0; i < size; i += lanes) {
    const F32 weight = exp_of_negative(load(scores + i) - shift);
    sums += weight;
    store(scores + i, weight);
  }

  const float sum = sum_of_lanes(sums);
  return sum == 0 ? 0 : 1 / sum;
}

}  // namespace

template <Isa>
const AttentionKernels& AttentionKernels::of() {
  static constexpr AttentionKernels kernels{cpu::weigh};
  return kernels;
}

template const AttentionKernels& AttentionKernels::of<this_isa>();

}  // namespace ulna::cpu

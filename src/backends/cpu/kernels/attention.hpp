#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

/// What op::Attention does to one row of products before its softmax.
struct ScoreTerms {
  float scale = 1;
  float fill = 0;
  /// Both are optional, and have an element for each key.
  const float* bias = nullptr;
  const uint8_t* visible = nullptr;
};

struct AttentionKernels {
  /// Turns a row of products into exp(score - the highest score), in place, and gives their total.
  /// That is 0 if all scores are -infinity, and NaN if one is NaN or +infinity. The row is padded
  /// to a whole number of vectors.
  float (*weigh)(float* row, int64_t size, const ScoreTerms& terms);

  template <Isa>
  static const AttentionKernels& of();
};

}  // namespace ulna::cpu

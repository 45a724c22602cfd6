#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

struct AttentionKernels {
  /// Turns a row of scores into softmax(scale * scores + mask), in place, but for a factor that it
  /// returns. The mask is optional, and the row is padded to a whole number of vectors.
  float (*weigh)(float* scores, int64_t size, float scale, const float* mask);

  template <Isa>
  static const AttentionKernels& of();
};

}  // namespace ulna::cpu

#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

/// One step of one head of op::LinearAttention.
struct MemoryStep {
  int64_t depth;
  int64_t width;
  /// How many queries there are, and lines of `y`.
  int64_t group;
  const float* queries;
  const float* key;
  const float* value;
  /// Both are optional.
  const float* decays;
  const float* rate;
  float* memory;
  float* y;
};

struct LinearAttentionKernels {
  void (*advance)(const MemoryStep& step);

  template <Isa>
  static const LinearAttentionKernels& of();
};

}  // namespace ulna::cpu

#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

/// A box with its corners in order.
struct Box {
  float top;
  float left;
  float bottom;
  float right;
  float area;
};

/// Boxes field by field, in groups that fill the widest vector.
struct BoxGroup {
  static constexpr int size = 16;

  float top[size];
  float left[size];
  float bottom[size];
  float right[size];
  float area[size];
};

/// For the ops that choose the best of many.
struct RankingKernels {
  /// Integers that compare as the floats do, with every NaN alike and above all numbers.
  void (*keys)(const float* x, int32_t* keys, int64_t size);

  /// Whether the box's intersection over union with any of the first `count` others is above the
  /// limit or, with `or_equal`, equal to it. It rounds as `op::NonMaxSuppression` does.
  bool (*overlaps)(const Box& box, const BoxGroup* others, int64_t count, float limit,
                   bool or_equal);

  template <Isa>
  static const RankingKernels& of();
};

}  // namespace ulna::cpu

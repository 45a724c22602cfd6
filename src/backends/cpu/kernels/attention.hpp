#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

/// What op::Attention does to one row of products before its softmax.
struct ScoreTerms {
  float scale = 1;
  float fill = 0;
  /// Zero for none.
  float cap = 0;
  float sink = -__builtin_inff();
  /// Both are optional, and have an element for each key.
  const float* bias = nullptr;
  const uint8_t* visible = nullptr;
};

struct Weighing {
  float highest;
  /// It is 0 if all scores are -infinity, and NaN if one is NaN or +infinity.
  float total;
};

/// Keys or values where they lie. The stride counts elements.
struct CacheRows {
  const float* data;
  int64_t count;
  int64_t stride;
  int64_t width;
};

struct AttentionKernels {
  /// Turns a row of products into exp(score - the highest score), in place. It writes whole
  /// vectors.
  Weighing (*weigh)(float* row, int64_t size, const ScoreTerms& terms);

  /// products[r * stride + i] = queries[r] . keys[i], in whole vectors. Meanwhile it prefetches the
  /// keys' values.
  void (*score)(const float* const* queries, int64_t rows, const CacheRows& keys,
                const CacheRows& values, float* products, int64_t stride);

  /// sums = weights @ values
  void (*mix)(const float* weights, const CacheRows& values, float* sums);

  template <Isa>
  static const AttentionKernels& of();
};

}  // namespace ulna::cpu

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/depthwise.hpp"

namespace ulna::cpu {

/// Only Arm has half arithmetic. Code that tests this first takes no room elsewhere.
#ifdef __aarch64__
constexpr bool builds_halves = true;
#else
constexpr bool builds_halves = false;
#endif

/// A half has 11 bits, so no sum in halves has more terms than this.
constexpr int64_t most_half_terms = 128;

/// The halves in a vector.
constexpr int half_lanes = 8;

/// A depthwise convolution in halves, in groups of one. Its weights are a row of channels for the
/// bias, and then one for each tap, which are read in whole vectors. Its epilogue has no bias, and
/// a residual only if its results are floats.
struct HalfDepthwiseArgs : DepthwiseArgs {
  /// Elements from row to row.
  int64_t weight_stride;
};

/// One window of a pool, without its padding. Steps count elements.
struct PoolWindow {
  const std::byte* x;
  bool x_in_halves;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step;
  int64_t channels;
  /// What the sum of an average is multiplied by.
  float factor;
  std::byte* y;
  bool y_in_halves;
};

/// Kernels on tensors that are held as halves. They are null without half arithmetic.
struct HalfKernels {
  using Pool = void (*)(const PoolWindow& window);
  /// The output may be an input.
  using Binary = void (*)(const uint16_t* a, const uint16_t* b, uint16_t* y, int64_t size);

  void (*depthwise)(const HalfDepthwiseArgs& args) = nullptr;
  Pool max_pool = nullptr;
  /// It sums in float32, each row by itself.
  Pool average_pool = nullptr;
  Binary add = nullptr;
  Binary multiply = nullptr;

  template <Isa>
  static const HalfKernels& of();
};

}  // namespace ulna::cpu

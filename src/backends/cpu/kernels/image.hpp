#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "ops/integer.hpp"

namespace ulna::cpu {

/// The taps of a window that lie inside the input, along one axis and at one output index.
struct TapSpan {
  /// Where the first lies, in elements.
  int64_t offset;
  int64_t count;
  /// This axis's factor of what an average divides by.
  int64_t divisor;
};

/// Some pixels of one row of a pool's output.
struct PoolRow {
  const void* x;
  void* y;
  int64_t channels;
  /// How far apart the taps lie along each axis, in elements.
  int64_t plane_step;
  int64_t row_step;
  int64_t column_step;
  TapSpan planes;
  TapSpan rows;
  /// One for each pixel.
  const TapSpan* columns;
  int64_t pixels;
};

/// Row i of y is the sum over t of weights[i, t] times row indices[i, t] of x, in float32 and in
/// the order of t. From floats to floats, a long sum is in float64.
struct Blend {
  const void* x;
  void* y;
  int64_t rows;
  int64_t width;
  int64_t taps;
  const int32_t* indices;
  const float* weights;
};

/// Pooling and resizing. Integers are int8, uint8 or int16.
struct ImageKernels {
  using Pool = void (*)(PoolRow row);

  /// Null for a type that has no kernel.
  Pool (*max_pool)(DataType dtype);
  /// For windows of up to this many taps.
  Pool (*average_pool)(int64_t taps);
  /// The sums must fit int32.
  void (*integer_pool)(PoolRow row, DataType dtype, const op::IntegerPool& op);

  void (*blend)(Blend blend);
  /// For a width of one, as along the last axis: the same for `lines` lines that lie end to end,
  /// each of `size` elements in x. It takes two taps.
  void (*blend_lines)(Blend blend, int64_t lines, int64_t size);
  /// The two halves of an IntegerResize, with float32 between them.
  void (*blend_from_integers)(Blend blend, DataType dtype, int32_t zero_point);
  void (*blend_to_integers)(Blend blend, const op::IntegerResize& op);

  template <Isa>
  static const ImageKernels& of();
};

}  // namespace ulna::cpu

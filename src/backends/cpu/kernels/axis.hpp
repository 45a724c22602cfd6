#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "ops/integer.hpp"
#include "ops/normalize.hpp"
#include "ops/reduce.hpp"

namespace ulna::cpu {

/// `count` lines along an axis, each of `size` elements that lie `stride` apart. Lines of stride 1
/// lie end to end, and others side by side.
struct Lines {
  int64_t count;
  int64_t size;
  int64_t stride;
};

/// y = output(float32(sum - offset) * multiplier)
struct SumRequantization {
  int32_t offset;
  float multiplier;
  op::Requantize output;
};

/// Kernels that work along one axis. Reductions give one result for each line, end to end.
/// Integers are int8, uint8, int16 or, except for `arg_reduce`, int32.
struct AxisKernels {
  /// y is not x.
  void (*softmax)(Lines lines, const float* x, float* y, bool logarithm);
  void (*integer_softmax)(Lines rows, const void* x, DataType dtype, const int32_t* table, void* y,
                          const op::IntegerSoftmax& op);

  /// The scale and the bias may be null. They go along lines of stride 1, and across others.
  void (*normalize)(Lines lines, const float* x, const float* scale, const float* bias, float* y,
                    const op::Normalize& op);

  /// Each result is multiplied by `factor`; a mean is otherwise a sum.
  void (*reduce)(Lines lines, op::ReduceKind kind, const float* x, float* y, float factor);
  void (*integer_extreme)(Lines lines, bool largest, const void* x, DataType dtype, void* y);
  /// The sums must fit int32, which is what they are stored as if `finish` is null.
  void (*integer_sum)(Lines lines, const void* x, DataType dtype, void* y,
                      const SumRequantization* finish);

  /// On float32 lines of up to 2^24 elements, or integer ones of up to 2^15.
  void (*arg_reduce)(Lines lines, const void* x, DataType dtype, int64_t* y,
                     const op::ArgReduce& op);

  template <Isa>
  static const AxisKernels& of();
};

}  // namespace ulna::cpu

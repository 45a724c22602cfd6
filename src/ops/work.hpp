#pragma once

#include "ops/op.hpp"

// How much an op has to do, told from the types that its shape rule has passed.

namespace ulna {

/// What an op does beyond reading its operands and writing its results once.
struct ExtraWork {
  /// Those of a convolution, a matrix product or attention. Zero for any other op.
  double multiply_adds = 0;
  double other = 0;
};

/// `out` is the first result, which has `count` elements.
ExtraWork extra_work(const Op& op, InputTypes in, const TensorType& out, int64_t count);

/// In the units of `Limits`: an upper bound, within a small factor, on the plain evaluation's
/// steps.
double work_of(const Op& op, InputTypes in, const OutputTypes& out);

}  // namespace ulna

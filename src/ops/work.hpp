#pragma once

#include "ops/op.hpp"

// How much an op has to do, told from the types that its shape rule has passed.

namespace ulna {

/// Those of a convolution, a matrix product or attention. Zero for any other op.
double multiply_adds(const Op& op, InputTypes in, const OutputTypes& out);

/// In the units of `Limits`: an upper bound, within a small factor, on the plain evaluation's
/// steps.
double work_of(const Op& op, InputTypes in, const OutputTypes& out);

}  // namespace ulna

#pragma once

#include "ops/recurrent.hpp"

namespace ulna::op {

/// The plain evaluation of one direction, with its own operands and results.
void evaluate_direction(const Recurrence& layer, Inputs in, Outputs out);

}  // namespace ulna::op

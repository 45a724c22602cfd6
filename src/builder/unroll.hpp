#pragma once

#include "base/function_ref.hpp"
#include "ir/graph.hpp"

// A recurrence that op::Recurrent has no cell for, as a few nodes for each step.

namespace ulna {

/// Makes the next state from a step's number and the state before it. The first value of a state is
/// the step's output.
using UnrolledStep = FunctionRef<Values(int64_t step, const Values& state)>;

struct Unrolled {
  /// Stacked along a new first axis.
  Value outputs;
  Values state;
};

Unrolled unroll(UnrolledStep next, int64_t steps, Values state);

/// x[step]
Value at_step(Value x, int64_t step);

}  // namespace ulna

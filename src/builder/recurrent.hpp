#pragma once

#include <functional>

#include "base/function_ref.hpp"
#include "ir/graph.hpp"

// Recurrent layers, unrolled over time. A cell is given its input already multiplied by the input
// weights, so that this is one large product for all steps.

namespace ulna {

/// Makes the next state from a step's number and the state before it. The first value of a state is
/// the step's output.
using Cell = FunctionRef<Values(int64_t step, const Values& state)>;

struct Unrolled {
  /// Stacked along a new first axis, in the order of the steps' numbers.
  Value outputs;
  Values state;
};

/// `lengths` is optional, with a length for each index along the state's first axis. Steps beyond
/// it leave the state as it is, and give zeros.
Unrolled unroll(Cell cell, int64_t steps, Values state, Value lengths = {}, bool backward = false);

/// x[step]
Value at_step(Value x, int64_t step);

using Activation = std::function<Value(Value)>;

/// The cells below take x [B, gates * H], and weights [gates * H, H] for the hidden state [B, H].
struct RnnCell {
  Value weights;
  Activation activation;

  Values operator()(Value x, const Values& state) const;
};

/// The gates are update, reset and candidate.
struct GruCell {
  Value weights;
  /// Optional: [3 * H].
  Value bias;
  Activation gate_activation;
  Activation candidate_activation;
  /// Whether the reset gate scales the product with the weights, and not the hidden state itself.
  bool resets_product;

  Values operator()(Value x, const Values& state) const;
};

/// The gates are input, output, forget and candidate. The state is the hidden one, then the cell's.
struct LstmCell {
  Value weights;
  /// Optional: [3 * H], for the first three gates.
  Value peepholes;
  Activation gate_activation;
  Activation candidate_activation;
  Activation output_activation;
  /// Whether the forget gate is 1 - the input gate.
  bool couples_gates;

  Values operator()(Value x, const Values& state) const;
};

}  // namespace ulna

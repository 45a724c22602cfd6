#pragma once

#include "backends/opencl/tail.hpp"
#include "base/function_ref.hpp"
#include "ir/graph.hpp"

namespace ulna::opencl {

/// Whether a tail can do the node. A Reshape counts, as a step that does nothing.
bool is_elementwise(const Node& node);

/// Whether there is a formula for an elementwise node's kind and types.
bool has_formula(const Node& node);

/// Adds the node's step. `flowing` is the operand that is the tail's value so far, if any is.
void add_step(Tail& tail, const Node& node, Value flowing, FunctionRef<Operand(Value)> operand_of);

}  // namespace ulna::opencl

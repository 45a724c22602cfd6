#pragma once

#include "backends/opencl/epilogue.hpp"
#include "base/function_ref.hpp"
#include "ir/graph.hpp"

namespace ulna::opencl {

/// Whether an epilogue can do the node. A Reshape counts, and needs no statement.
bool is_elementwise(const Node& node);

/// Whether there is a formula for an elementwise node's kind and types.
bool has_formula(const Node& node);

/// The expression for a node with a float result, from one for each operand.
std::string formula_of(const Node& node, std::span<const std::string> in, Epilogue& epilogue);

/// Adds the node's statement. `flowing` is the operand that is the epilogue's value so far, if any
/// is.
void append_node(Epilogue& epilogue, const Node& node, Value flowing,
                 FunctionRef<Operand(Value)> operand_of);

}  // namespace ulna::opencl

#pragma once

#include "ir/graph.hpp"

// The ops that work as well with their axes in any order.

namespace ulna {

/// How many of a node's first operands hold data that would be transposed along with its result.
/// Zero if the op needs its axes where they are.
size_t transposable_operands(const Node& node);

/// The op that does a node's work on transposed operands.
Op transposed_op(const Node& node, const Dims& permutation);

}  // namespace ulna

#pragma once

#include <span>
#include <string_view>

#include "graph/graph.hpp"

namespace ulna {

/// A portable rewrite, run for every backend. It keeps the graph's inputs, and the number and types
/// of its outputs.
struct Pass {
  std::string_view name;
  void (*run)(Graph& graph);
};

/// Every pass, in the order in which `simplify` runs them. None needs another to be correct.
std::span<const Pass> passes();

void simplify(Graph& graph);

/// Drops the nodes that no output depends on.
void remove_dead_code(Graph& graph);

/// Turns nodes that read only constants into constants, dequantised weights included.
void fold_constants(Graph& graph);

}  // namespace ulna

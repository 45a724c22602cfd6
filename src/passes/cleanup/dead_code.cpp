// Drops the nodes that no output depends on, which any sweep does.

#include "passes/passes.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {

void remove_dead_code(Graph& graph) {
  Rewriter(graph).sweep([](const Node&) { return Value(); });
}

}  // namespace ulna

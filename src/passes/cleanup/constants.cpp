// Folds the nodes that lowering left though their operands are constant: above all the Dequantize
// of weights that no integer op has taken.

#include "passes/passes.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

bool reads_only_constants(const Node* node) {
  return std::all_of(node->inputs.begin(), node->inputs.end(),
                     [](Value input) { return !input || input.constant(); });
}

}  // namespace

void fold_constants(Graph& graph) {
  graph.folds_dequantize = true;
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), reads_only_constants)) {
    return;
  }
  Rewriter rewriter(graph);
  rewriter.sweep([&](const Node& node) {
    if (reads_only_constants(&node)) {
      const Values results = graph.add(node.op, node.inputs);
      for (size_t slot = 0; slot < results.size(); ++slot) {
        rewriter.replace(node.outputs[slot], results[slot]);
      }
    }
    return Value();
  });
}

}  // namespace ulna

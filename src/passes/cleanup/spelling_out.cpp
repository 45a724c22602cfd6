// Replaces the ops that only stand for several simpler ones, so that planning has fewer nodes.

#include "builder/attention.hpp"
#include "builder/dynamic_encoding.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"
#include "ops/quantize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {

void spell_out_shorthands(Graph& graph, FunctionRef<bool(const Node&)> is_unwanted) {
  if (!has_any<op::Append, op::BoundedAttention, op::DynamicEncoding>(graph)) {
    return;
  }
  Rewriter rewriter(graph);
  rewriter.sweep([&](const Node& node) {
    if (is_any<op::DynamicEncoding>(node.op) && is_unwanted(node)) {
      const Values results = spelt_out_dynamic_encoding(node.input(0));
      rewriter.replace(node.outputs[0], results[0]);
      rewriter.replace(node.outputs[1], results[1]);
    }
    if (is_any<op::Append>(node.op) && is_unwanted(node)) {
      return spelt_out_append(node);
    }
    return is_any<op::BoundedAttention>(node.op) && is_unwanted(node) ? spelt_out_attention(node)
                                                                      : Value();
  });
}

}  // namespace ulna

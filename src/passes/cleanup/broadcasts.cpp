// Takes the broadcasts that kernels do not expect out of Attention and Normalize.

#include "builder/builder.hpp"
#include "ops/attention.hpp"
#include "ops/normalize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

/// Kernels read the bias and the mask along the keys.
Value widen_masks(const Node& attention) {
  Values operands = attention.inputs;
  const Shape keys{attention.input(1).dim(2)};
  for (const size_t slot : {op::Attention::bias_slot, op::Attention::visible_slot}) {
    if (const Value mask = attention.input(slot); mask && (mask.rank() == 0 || mask.dim(-1) == 1)) {
      operands[slot] = broadcast_to(mask, broadcast_shapes(mask.shape(), keys));
    }
  }
  return operands == attention.inputs ? Value() : ulna::apply(attention.op, std::move(operands));
}

/// Kernels read a scale and a bias along the channels, of which there must be several.
Value scale_lone_channel(const Node& node, const op::Normalize& normalize) {
  const Value x = node.input(0);
  if (x.dim(-1) != 1 || !(node.input(1) || node.input(2))) {
    return {};
  }
  Value y = apply(normalize, {x});
  y = node.input(1) ? y * node.input(1) : y;
  return node.input(2) ? y + node.input(2) : y;
}

}  // namespace

void spell_out_broadcasts(Graph& graph) {
  if (!has_any<op::Attention, op::BoundedAttention, op::Normalize>(graph)) {
    return;
  }
  Rewriter(graph).sweep([](const Node& node) {
    if (const auto* normalize = node.op.as<op::Normalize>()) {
      return scale_lone_channel(node, *normalize);
    }
    return is_any<op::Attention, op::BoundedAttention>(node.op) ? widen_masks(node) : Value();
  });
}

}  // namespace ulna

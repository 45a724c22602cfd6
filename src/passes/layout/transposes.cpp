// Rebuilds each region of layout.hpp in the order of axes that was chosen for it, so that the
// transposes inside it cancel.

#include "base/hash_table.hpp"
#include "passes/layout/layout.hpp"
#include "passes/layout/transposable.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

/// Wraps nodes in transposes. Those between two wrapped nodes cancel as they are built.
class Transposer {
 public:
  Value rebuild(const Node& node, const Dims& permutation) {
    Values operands = node.inputs;
    const size_t transposable = transposable_operands(node);
    for (size_t i = 0; i < transposable; ++i) {
      if (operands[i].count() != 1 || operands[i].rank() > 1) {
        operands[i] = transposed(operands[i], permutation);
      }
    }
    const Value result = ulna::apply(transposed_op(node, permutation), std::move(operands));
    return transpose(result, inverse_permutation(permutation));
  }

  /// Built once for all of x's readers. A lower rank is first raised as broadcasting would.
  Value transposed(Value x, const Dims& permutation) {
    Value& result = built_[Hash().add(x.id()).add(permutation)];
    if (result) {
      return result;
    }
    if (is_static(x) && !x.constant()) {
      // Under the Dequantize, where the integer pass can still find the constant.
      Values operands;
      for (const Value operand : x.producer()->inputs) {
        operands.push_back(transposed(operand, permutation));
      }
      result = ulna::apply(x.producer()->op, std::move(operands));
    } else {
      const Shape shape = at_rank(x.shape(), permutation.rank());
      result = merged_copy(reshape(x, shape), transposition(shape, permutation));
    }
    return result;
  }

 private:
  HashTable<Value> built_;
};

}  // namespace

void cancel_transposes(Graph& graph) {
  if (!has_any<op::StridedCopy, op::Reshape>(graph)) {
    return;
  }
  const std::vector<Layout> layouts = choose_layouts(graph);
  if (layouts.empty()) {
    return;
  }
  std::vector<const Dims*> permutations(graph.node_count());
  for (const Layout& layout : layouts) {
    for (const Node* node : layout.nodes) {
      permutations[node->id] = &layout.permutation;
    }
  }

  Transposer transposer;
  Rewriter(graph).sweep([&](const Node& node) {
    if (permutations[node.id] != nullptr) {
      return transposer.rebuild(node, *permutations[node.id]);
    }
    const auto* copy = node.op.as<op::StridedCopy>();
    if (copy != nullptr && copy->is_transpose(node.input(0).shape())) {
      return transposer.transposed(node.input(0), copy->axes);
    }
    return Value();
  });
  // A transpose that is left may have come between a Dequantize and the arithmetic that reads it.
  sink_dequantize(graph);
  merge_movement(graph);
}

}  // namespace ulna

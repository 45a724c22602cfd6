// Merges chains of reshapes and strided copies, and drops those that do nothing.

#include "passes/passes.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

Value merge_reshape(const Rewriter& rewriter, Value x, const Shape& shape) {
  const Value source = before_reshape(x);
  if (const Node* copy = rewriter.sole_producer<op::StridedCopy>(source)) {
    const Value original = before_reshape(copy->input(0));
    if (original != copy->input(0) && rewriter.readers(x) == 1) {
      if (const Value direct = copy_without_reshapes(original, *copy, shape)) {
        return direct;
      }
    }
  }
  return source != x || x.shape() == shape ? reshape(source, shape) : Value();
}

}  // namespace

void merge_movement(Graph& graph) {
  if (!has_any<op::Reshape, op::StridedCopy>(graph)) {
    return;
  }
  Rewriter rewriter(graph);
  rewriter.sweep([&](const Node& node) {
    if (const auto* reshape = node.op.as<op::Reshape>()) {
      return merge_reshape(rewriter, node.input(0), reshape->shape);
    }
    const auto* copy = node.op.as<op::StridedCopy>();
    return copy != nullptr ? simplified_copy(node.input(0), *copy) : Value();
  });
}

}  // namespace ulna

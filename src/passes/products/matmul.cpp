// Takes copies and reshapes away from matrix products and convolutions, so that there is less to
// move and a backend finds each product next to what it can fuse.

#include "ops/integer.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

const op::MatMul* as_matmul(const Node& node) {
  const auto* integer = node.op.as<op::IntegerMatMul>();
  return integer != nullptr ? &integer->matmul : node.op.as<op::MatMul>();
}

Value with_factors(const Node& product, Value a, Value b, const op::MatMul& matmul) {
  Values operands = product.inputs;
  operands[0] = a;
  operands[1] = b;
  const auto* integer = product.op.as<op::IntegerMatMul>();
  return ulna::apply(integer != nullptr ? Op(op::IntegerMatMul{matmul, integer->output}) : matmul,
                     std::move(operands));
}

/// The permutation that makes a value, if it is a transpose that nothing else reads.
const Dims* sole_transpose(const Rewriter& rewriter, Value x) {
  const Node* node = rewriter.sole_producer<op::StridedCopy>(x);
  const auto* copy = node != nullptr ? node->op.as<op::StridedCopy>() : nullptr;
  return copy != nullptr && copy->is_transpose(node->input(0).shape()) ? &copy->axes : nullptr;
}

/// a @ transpose(b)
Value absorb_transpose(const Rewriter& rewriter, const Node& node, const op::MatMul& matmul) {
  const Value b = node.input(1);
  Dims swapped = all_axes(b.rank());
  std::swap(swapped[b.rank() - 2], swapped[b.rank() - 1]);
  const Dims* axes = sole_transpose(rewriter, b);
  if (axes == nullptr || *axes != swapped) {
    return {};
  }
  return with_factors(node, node.input(0), b.producer()->input(0), {!matmul.transpose_b});
}

/// A classifier that flattens a channels-first image can as well have its weights reordered.
Value absorb_flattening(const Rewriter& rewriter, const Node& node, const op::MatMul& matmul) {
  const Value a = node.input(0);
  const Value weights = node.input(1);
  const Value image = before_reshape(a);
  const Dims* axes = sole_transpose(rewriter, image);
  if (axes == nullptr || (*axes)[0] != 0 || rewriter.readers(a) != 1 || !weights.constant() ||
      weights.rank() != 2 || a.dim(-1) * image.dim(0) != image.count()) {
    return {};
  }
  // With the output channels in place of the batch, the weights are images too.
  Shape shape = image.shape();
  shape[0] = node.output().dim(-1);
  const Value rows = matmul.transpose_b ? weights : transpose(weights, {1, 0});
  const Value reordered = transpose(reshape(rows, shape), inverse_permutation(*axes));
  return with_factors(node, reshape(image.producer()->input(0), a.shape()),
                      reshape(reordered, rows.shape()), {.transpose_b = true});
}

/// Regrouping the rows of a product by one matrix is the same as regrouping those of its input.
Value reshape_input(const Rewriter& rewriter, const Node& node) {
  const Value y = before_channel_reshape(node.output());
  const Node* product = rewriter.sole_producer<op::MatMul, op::IntegerMatMul>(y);
  if (product == nullptr || product->input(1).rank() != 2 || node.output().rank() < 2) {
    return {};
  }
  Shape shape = node.output().shape();
  shape[shape.rank() - 1] = product->input(0).dim(-1);
  y.graph().layer = product->layer;
  return apply_to(*product, reshape(product->input(0), shape));
}

/// Puts an activation before the reshape that parts it from its product.
Value activate_first(const Rewriter& rewriter, const Node& node) {
  const Value y = before_reshape(node.input(0));
  if (y == node.input(0) || rewriter.readers(node.input(0)) != 1 ||
      rewriter.sole_producer<op::MatMul, op::Conv, op::ConvTranspose>(y) == nullptr) {
    return {};
  }
  return reshape(apply_to(node, y), node.output().shape());
}

Value tidy(const Rewriter& rewriter, const Node& node) {
  if (const op::MatMul* matmul = as_matmul(node)) {
    const Value result = absorb_transpose(rewriter, node, *matmul);
    return result ? result : absorb_flattening(rewriter, node, *matmul);
  }
  if (is_any<op::Unary>(node.op)) {
    return activate_first(rewriter, node);
  }
  if (!is_any<op::Reshape>(node.op)) {
    return {};
  }
  const bool repeats = before_reshape(node.input(0)) != node.input(0);
  return repeats ? reshape(node.input(0), node.output().shape()) : reshape_input(rewriter, node);
}

}  // namespace

void tidy_products(Graph& graph) {
  if (has_any<op::Reshape, op::StridedCopy>(graph)) {
    Rewriter rewriter(graph);
    rewriter.sweep([&](const Node& node) { return tidy(rewriter, node); });
  }
}

}  // namespace ulna

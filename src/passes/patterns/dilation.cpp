// TensorFlow writes a dilated convolution as space-to-batch, convolution, batch-to-space. This pass
// moves the first of those to after the convolution, which it dilates, and there the two cancel.

#include <unordered_map>

#include "ops/quantize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"
#include "passes/rewriting/traversal.hpp"

namespace ulna {
namespace {

/// An image [N, H, W, C] that is dealt out to a batch of [rows * columns * N] smaller ones.
struct Dealt {
  Value image;
  int64_t rows;
  int64_t columns;

  Shape blocks() const {
    return {image.dim(0), image.dim(1) / rows, rows, image.dim(2) / columns, columns, image.dim(3)};
  }
  op::StridedCopy copy() const { return transposition(blocks(), {2, 4, 0, 1, 3, 5}); }
};

std::optional<Dealt> as_space_to_batch(Value batch) {
  const Value copied = before_reshape(batch);
  const auto* copy = produced_by<op::StridedCopy>(copied);
  if (copy == nullptr || batch.rank() != 4) {
    return std::nullopt;
  }
  const Value source = copied.producer()->input(0);
  const Value image = before_reshape(source);
  if (image.rank() != 4 || image.count() != batch.count() || image.dim(3) != batch.dim(3) ||
      image.dim(1) % batch.dim(1) != 0 || image.dim(2) % batch.dim(2) != 0) {
    return std::nullopt;
  }
  const Dealt dealt{image, image.dim(1) / batch.dim(1), image.dim(2) / batch.dim(2)};
  const bool matches = Traversal(*copy, source.shape()) == Traversal(dealt.copy(), dealt.blocks());
  return matches ? std::optional(dealt) : std::nullopt;
}

/// The convolution that does on the whole image what a node does on the batch.
std::optional<Op> dilated(const Node& node, const Dealt& dealt) {
  op::Window window = as_conv(node)->window;
  if (window.strides != Dims{1, 1} || window.dilations != Dims{1, 1} || !is_unpadded(window)) {
    return std::nullopt;
  }
  window.dilations = {dealt.rows, dealt.columns};
  return with_window(node, window);
}

class Dilator {
 public:
  Value replace(const Node& node) {
    const Value x = node.input(0);
    if (as_conv(node) != nullptr) {
      const std::optional<Dealt> dealt = as_space_to_batch(x);
      const std::optional<Op> op = dealt ? dilated(node, *dealt) : std::nullopt;
      return op ? deal_result(node, *op, *dealt) : Value();
    }
    // A bias or an activation may come before the batch-to-space.
    const auto found = x ? results_.find(x.id()) : results_.end();
    if (found == results_.end()) {
      return {};
    }
    const bool is_pointwise =
        is_any<op::Unary, op::Table>(node.op) || as_channelwise(node.output());
    return is_pointwise ? deal_result(node, node.op, found->second) : Value();
  }

 private:
  Value deal_result(const Node& node, const Op& op, Dealt dealt) {
    Values operands = node.inputs;
    operands[0] = dealt.image;
    dealt.image = ulna::apply(op, std::move(operands));
    const Value batch =
        reshape(apply(dealt.copy(), {reshape(dealt.image, dealt.blocks())}), node.output().shape());
    results_.emplace(batch.id(), dealt);
    return batch;
  }

  /// By value id, the batches that this pass has made.
  std::unordered_map<int, Dealt> results_;
};

}  // namespace

void recognize_dilation(Graph& graph) {
  const auto reads_batch = [](const Node* node) {
    return as_conv(*node) != nullptr && as_space_to_batch(node->input(0));
  };
  if (std::any_of(graph.nodes.begin(), graph.nodes.end(), reads_batch)) {
    Dilator dilator;
    Rewriter(graph).sweep([&](const Node& node) { return dilator.replace(node); });
    merge_movement(graph);
  }
}

}  // namespace ulna

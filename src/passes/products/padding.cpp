// Folds a Pad into the window of the convolution or pool that reads it, where that is exact.

#include <limits>

#include "ops/integer.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

/// The known value that a Pad fills with, if it lengthens only the spatial axes.
std::optional<double> spatial_fill(const Node& node, const op::Pad& pad) {
  if (pad.mode != op::PadMode::constant || node.input(0).count() == 0) {
    return std::nullopt;
  }
  for (const Dims& amounts : {pad.before, pad.after}) {
    if (amounts.rank() < 3 || amounts[0] != 0 || last(amounts) != 0) {
      return std::nullopt;
    }
  }
  return node.input(1) ? constant_scalar(node.input(1)) : 0;
}

op::Window padded(op::Window window, const op::Pad& pad) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    window.pad_before[axis] += pad.before[axis + 1];
    window.pad_after[axis] += pad.after[axis + 1];
  }
  return window;
}

/// Whether no element of x is below the fill, which then never wins a maximum.
bool is_at_least(Value x, double fill) {
  if (const Node* clamp = producer_of(op::UnaryKind::clamp, x)) {
    const auto& bounds = *clamp->op.as<op::Unary>();
    return std::min(bounds.alpha, bounds.beta) >= fill;
  }
  return is_float(x.dtype()) ? fill == -std::numeric_limits<double>::infinity()
                             : fill == static_cast<double>(lowest(x.dtype()));
}

/// `zero` is the stored value that adds nothing to a sum.
std::optional<op::Pool> padded_pool(const op::Pool& pool, const Node& pad, double fill,
                                    double zero) {
  const op::Window window = padded(pool.window, *pad.op.as<op::Pad>());
  if (pool.round_up || !always_meets_input(window)) {
    return std::nullopt;
  }
  if (pool.kind == op::PoolKind::max) {
    return is_at_least(pad.input(0), fill) ? std::optional(op::Pool{pool.kind, window})
                                           : std::nullopt;
  }
  if (fill != zero || (pool.kind == op::PoolKind::average && !is_unpadded(pool.window))) {
    return std::nullopt;
  }
  return op::Pool{op::PoolKind::average_with_padding, window};
}

std::optional<Op> padded_op(const Node& node, const Node& pad, double fill) {
  if (const op::Conv* conv = as_conv(node)) {
    const bool is_float = is_any<op::Conv>(node.op);
    if (fill == (is_float ? 0 : constant_scalar(node.input(op::integer_operand::input_zero)))) {
      return with_window(node, padded(conv->window, *pad.op.as<op::Pad>()));
    }
  }
  if (const auto* pool = node.op.as<op::Pool>()) {
    return padded_pool(*pool, pad, fill, 0);
  }
  if (const auto* integer = node.op.as<op::IntegerPool>()) {
    if (const auto pool = padded_pool(integer->pool, pad, fill, integer->input_zero)) {
      return op::IntegerPool{*pool, integer->input_zero, integer->multiplier, integer->output};
    }
  }
  return std::nullopt;
}

Value fold_pad(const Node& node) {
  const auto* amounts = produced_by<op::Pad>(node.input(0));
  if (amounts == nullptr) {
    return {};
  }
  const Node& pad = *node.input(0).producer();
  const std::optional<double> fill = spatial_fill(pad, *amounts);
  const std::optional<Op> op = fill ? padded_op(node, pad, *fill) : std::nullopt;
  if (!op) {
    return {};
  }
  Values operands = node.inputs;
  operands[0] = pad.input(0);
  return ulna::apply(*op, std::move(operands));
}

/// A convolution whose padding makes results that are then cut off can pad less.
Value fold_crop(const Rewriter& rewriter, const Node& node, const op::StridedCopy& crop) {
  const Value y = node.input(0);
  const Node* conv = rewriter.sole_producer<op::Conv, op::IntegerConv>(y);
  if (conv == nullptr || crop.axes != all_axes(y.rank()) || crop.steps != filled(y.rank(), 1) ||
      crop.shape[0] != y.dim(0) || last(crop.shape) != y.dim(-1)) {
    return {};
  }
  op::Window window = as_conv(*conv)->window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t cut_before = crop.starts[axis + 1];
    const int64_t cut_after = y.dim(axis + 1) - cut_before - crop.shape[axis + 1];
    window.pad_before[axis] -= cut_before * window.strides[axis];
    window.pad_after[axis] -= cut_after * window.strides[axis];
    if (window.pad_before[axis] < 0 || window.pad_after[axis] < 0) {
      return {};
    }
  }
  y.graph().layer = conv->layer;
  return ulna::apply(with_window(*conv, window), conv->inputs);
}

}  // namespace

void fold_padding(Graph& graph) {
  if (!has_any<op::Pad>(graph)) {
    return;
  }
  Rewriter rewriter(graph);
  rewriter.sweep([&](const Node& node) {
    const auto* copy = node.op.as<op::StridedCopy>();
    return copy != nullptr ? fold_crop(rewriter, node, *copy) : fold_pad(node);
  });
}

}  // namespace ulna

// Folds a Pad into the window of the convolution or pool that reads it, where that is exact.

#include <limits>

#include "ops/integer.hpp"
#include "passes/matching.hpp"
#include "passes/passes.hpp"
#include "passes/rewriter.hpp"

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

bool is_unpadded(const op::Window& window) {
  const Dims none = filled(window.rank(), 0);
  return window.pad_before == none && window.pad_after == none;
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
  const auto& amounts = *pad.op.as<op::Pad>();
  if (const auto* conv = node.op.as<op::Conv>(); conv != nullptr && fill == 0) {
    return op::Conv{padded(conv->window, amounts), conv->groups};
  }
  if (const auto* integer = node.op.as<op::IntegerConv>();
      integer != nullptr && constant_scalar(node.input(op::integer_operand::input_zero)) == fill) {
    return op::IntegerConv{{padded(integer->conv.window, amounts), integer->conv.groups},
                           integer->output};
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

Value fold(const Node& node) {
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

}  // namespace

void fold_padding(Graph& graph) {
  if (has_any<op::Pad>(graph)) {
    Rewriter(graph).sweep(&fold);
  }
}

}  // namespace ulna

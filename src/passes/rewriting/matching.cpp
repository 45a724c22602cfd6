// Small questions about how a value is made, shared by the passes.

#include "passes/rewriting/matching.hpp"

#include <algorithm>
#include <cmath>

#include "ops/integer.hpp"
#include "ops/quantize.hpp"

namespace ulna {
namespace {

using op::BinaryKind;

std::optional<BinaryKind> basic_float_operation(Value value) {
  const auto* binary = produced_by<op::Binary>(value);
  if (binary == nullptr || !is_float(value.dtype())) {
    return std::nullopt;
  }
  const BinaryKind kind = binary->kind;
  const bool basic = kind == BinaryKind::add || kind == BinaryKind::subtract ||
                     kind == BinaryKind::multiply || kind == BinaryKind::divide;
  return basic ? std::optional(kind) : std::nullopt;
}

std::optional<Linear> linear_form(BinaryKind kind, Value x, double constant, bool constant_first) {
  switch (kind) {
    case BinaryKind::add:
      return Linear{x, 1, constant};
    case BinaryKind::subtract:
      return constant_first ? Linear{x, -1, constant} : Linear{x, 1, -constant};
    case BinaryKind::multiply:
      return Linear{x, constant, 0};
    default:
      if (constant_first || constant == 0) {
        return std::nullopt;
      }
      return Linear{x, 1 / constant, 0};
  }
}

}  // namespace

const Node* producer_of(BinaryKind kind, Value value) {
  const auto* binary = produced_by<op::Binary>(value);
  return binary != nullptr && binary->kind == kind ? value.producer() : nullptr;
}

const Node* producer_of(op::UnaryKind kind, Value value) {
  const auto* unary = produced_by<op::Unary>(value);
  return unary != nullptr && unary->kind == kind ? value.producer() : nullptr;
}

bool is_static(Value value) {
  if (produced_by<op::Dequantize>(value) == nullptr) {
    return static_cast<bool>(value.constant());
  }
  const Values& operands = value.producer()->inputs;
  return std::all_of(operands.begin(), operands.end(),
                     [](Value operand) { return static_cast<bool>(operand.constant()); });
}

Value apply_to(const Node& node, Value first) {
  Values operands = node.inputs;
  operands[0] = first;
  return ulna::apply(node.op, std::move(operands));
}

bool is_about(double actual, double expected) {
  return std::abs(actual - expected) <= 1e-5 * std::abs(expected);
}

std::optional<Linear> as_linear(Value value) {
  const Node* negation = producer_of(op::UnaryKind::negate, value);
  if (negation != nullptr && is_float(value.dtype())) {
    return Linear{negation->input(0), -1, 0};
  }
  const std::optional<BinaryKind> kind = basic_float_operation(value);
  if (!kind) {
    return std::nullopt;
  }
  const Node& node = *value.producer();
  const bool constant_first = static_cast<bool>(node.input(0).constant());
  const Value x = node.input(constant_first ? 1 : 0);
  const std::optional<double> constant = constant_scalar(node.input(constant_first ? 0 : 1));
  if (!constant || !std::isfinite(*constant) || x.shape() != value.shape()) {
    return std::nullopt;
  }
  return linear_form(*kind, x, *constant, constant_first);
}

std::optional<Channelwise> as_channelwise(Value value) {
  const std::optional<BinaryKind> kind = basic_float_operation(value);
  if (!kind || value.rank() == 0) {
    return std::nullopt;
  }
  Value x = value.producer()->input(0);
  Value vector = value.producer()->input(1);
  if (!is_static(vector) && (kind == BinaryKind::add || kind == BinaryKind::multiply)) {
    std::swap(x, vector);
  }
  if (!is_static(vector) || x.shape() != value.shape() ||
      (vector.rank() > 0 && vector.count() != last(vector.shape()))) {
    return std::nullopt;
  }
  return Channelwise{*kind, x, vector};
}

Value before_channel_reshape(Value x) {
  if (produced_by<op::Reshape>(x) == nullptr) {
    return x;
  }
  const Value source = x.producer()->input(0);
  return source.rank() > 0 && x.rank() > 0 && source.dim(-1) == x.dim(-1) ? source : x;
}

int channel_axis_of_weights(const Node& node) {
  const auto* matmul = node.op.as<op::MatMul>();
  return matmul != nullptr ? node.input(1).rank() - (matmul->transpose_b ? 2 : 1) : 0;
}

const op::Conv* as_conv(const Node& node) {
  const auto* integer = node.op.as<op::IntegerConv>();
  return integer != nullptr ? &integer->conv : node.op.as<op::Conv>();
}

Op with_window(const Node& conv, const op::Window& window) {
  const op::Conv changed{window, as_conv(conv)->groups};
  const auto* integer = conv.op.as<op::IntegerConv>();
  return integer != nullptr ? Op(op::IntegerConv{changed, integer->output}) : changed;
}

bool is_unpadded(const op::Window& window) {
  const Dims none = filled(window.rank(), 0);
  return window.pad_before == none && window.pad_after == none;
}

bool always_meets_input(const op::Window& window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t padding = std::max(window.pad_before[axis], window.pad_after[axis]);
    if (padding > 0 && (window.dilations[axis] > 1 || padding >= window.size[axis])) {
      return false;
    }
  }
  return true;
}

}  // namespace ulna

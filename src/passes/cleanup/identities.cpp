// Simplifies operations with a scalar constant: x * 1, small powers, bounds as clamps.

#include <cmath>
#include <limits>

#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

using op::BinaryKind;
using op::UnaryKind;

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Builds a clamp, as one with the clamp that makes x if there is one.
Value merged_clamp(Value x, float low, float high) {
  if (const Node* inner = producer_of(UnaryKind::clamp, x)) {
    const auto& first = *inner->op.as<op::Unary>();
    if (first.alpha <= first.beta && low <= high) {
      return clamp(inner->input(0), std::clamp(first.alpha, low, high),
                   std::clamp(first.beta, low, high));
    }
  }
  return clamp(x, low, high);
}

Value simplify_power(Value x, double exponent) {
  if (exponent == 1) {
    return x;
  }
  if (exponent == 2) {
    return x * x;
  }
  if (exponent == 3) {
    return x * x * x;
  }
  if (std::abs(exponent) == 0.5 && is_float(x.dtype())) {
    return unary(exponent > 0 ? UnaryKind::sqrt : UnaryKind::rsqrt, x);
  }
  return {};
}

/// Only a power of two has an exact reciprocal. With any other, floor(49 / 49) could become 0.
Value simplify_division(Value x, double divisor) {
  int exponent = 0;
  const bool exact = std::abs(std::frexp(divisor, &exponent)) == 0.5 &&
                     std::isnormal(static_cast<float>(1 / divisor));
  return exact && x.dtype() == DataType::float32 ? x * (1 / divisor) : Value();
}

/// kind(x, constant)
Value simplify_scalar_operation(BinaryKind kind, Value x, double constant) {
  const bool can_clamp = x.dtype() == DataType::float32 && !std::isnan(constant);
  switch (kind) {
    case BinaryKind::add:
    case BinaryKind::subtract:
      return constant == 0 ? x : Value();
    case BinaryKind::multiply:
      return constant == 1 ? x : Value();
    case BinaryKind::divide:
      return constant == 1 ? x : simplify_division(x, constant);
    case BinaryKind::power:
      return simplify_power(x, constant);
    case BinaryKind::minimum:
      return can_clamp ? merged_clamp(x, -infinity, static_cast<float>(constant)) : Value();
    case BinaryKind::maximum:
      return can_clamp ? merged_clamp(x, static_cast<float>(constant), infinity) : Value();
    case BinaryKind::prelu:
      return can_clamp ? unary(UnaryKind::leaky_relu, x, static_cast<float>(constant)) : Value();
    default:
      return {};
  }
}

Value simplify_binary(const Node& node, BinaryKind kind) {
  Value x = node.input(0);
  Value other = node.input(1);
  const bool commutes = kind == BinaryKind::add || kind == BinaryKind::multiply ||
                        kind == BinaryKind::minimum || kind == BinaryKind::maximum;
  if (commutes && x.constant()) {
    std::swap(x, other);
  }
  const std::optional<double> constant = constant_scalar(other);
  if (!constant || x.type() != node.output().type()) {
    return {};
  }
  return simplify_scalar_operation(kind, x, *constant);
}

Value simplify_node(const Node& node) {
  if (const auto* binary = node.op.as<op::Binary>()) {
    return simplify_binary(node, binary->kind);
  }
  const auto* unary = node.op.as<op::Unary>();
  if (unary != nullptr && unary->kind == UnaryKind::clamp &&
      producer_of(UnaryKind::clamp, node.input(0)) != nullptr) {
    return merged_clamp(node.input(0), unary->alpha, unary->beta);
  }
  return {};
}

}  // namespace

void apply_identities(Graph& graph) { Rewriter(graph).sweep(&simplify_node); }

}  // namespace ulna

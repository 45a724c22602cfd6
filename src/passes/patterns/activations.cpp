// Recognises activations that exporters write out as arithmetic. Each of SiLU, GELU and hard-swish
// is x times a gate of x, and the gate's argument is compared as a polynomial, so the order in
// which an exporter multiplies and adds does not matter.

#include <array>
#include <cmath>
#include <numbers>

#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

using op::BinaryKind;
using op::UnaryKind;

/// Bounds every look back. The argument of GELU's tanh is five operations deep.
constexpr int deepest = 6;

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> product(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (i + j < result.size()) {
        result[i + j] += a[i] * b[j];
      } else if (a[i] * b[j] != 0) {
        return std::nullopt;
      }
    }
  }
  return result;
}

Cubic sum(const Cubic& a, const Cubic& b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]};
}

std::optional<Cubic> as_cubic(Value value, Value x, int depth = 0) {
  if (value == x) {
    return Cubic{0, 1};
  }
  if (depth == deepest) {
    return std::nullopt;
  }
  if (const std::optional<Linear> linear = as_linear(value)) {
    const std::optional<Cubic> inner = as_cubic(linear->x, x, depth + 1);
    const std::optional<Cubic> scaled = inner ? product(*inner, {linear->scale}) : std::nullopt;
    return scaled ? std::optional(sum(*scaled, {linear->shift})) : std::nullopt;
  }
  const bool adds = producer_of(BinaryKind::add, value) != nullptr;
  if (!adds && producer_of(BinaryKind::multiply, value) == nullptr) {
    return std::nullopt;
  }
  const std::optional<Cubic> a = as_cubic(value.producer()->input(0), x, depth + 1);
  const std::optional<Cubic> b = a ? as_cubic(value.producer()->input(1), x, depth + 1) : a;
  if (!a || !b) {
    return std::nullopt;
  }
  return adds ? sum(*a, *b) : product(*a, *b);
}

bool matches(const Cubic& actual, const Cubic& expected) {
  return std::equal(actual.begin(), actual.end(), expected.begin(), is_about);
}

/// factor * kind(x)
struct Activation {
  UnaryKind kind;
  double factor;
};

/// What x * (scale * gate(argument) + shift) is.
std::optional<Activation> gated(const op::Unary& gate, const Cubic& argument, double scale,
                                double shift) {
  constexpr double root_half = std::numbers::sqrt2 / 2;
  constexpr double tanh_slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double tanh_cubic = tanh_slope * 0.044715;  // See UnaryKind::gelu_tanh.
  const auto when = [](bool holds, UnaryKind kind, double factor) {
    return holds ? std::optional(Activation{kind, factor}) : std::nullopt;
  };
  // Both erf and tanh are odd, so the signs of the scale and the argument may be swapped.
  const double sign = scale * shift < 0 ? -1 : 1;
  const bool centred = is_about(sign * scale, shift);
  switch (gate.kind) {
    case UnaryKind::sigmoid:
      return when(shift == 0 && matches(argument, {0, 1}), UnaryKind::silu, scale);
    case UnaryKind::erf:
      return when(centred && matches(argument, {0, sign * root_half}), UnaryKind::gelu, 2 * shift);
    case UnaryKind::tanh:
      return when(centred && matches(argument, {0, sign * tanh_slope, 0, sign * tanh_cubic}),
                  UnaryKind::gelu_tanh, 2 * shift);
    case UnaryKind::hard_sigmoid:
      return when(shift == 0 && matches(argument, {0, 1}) && is_about(gate.alpha, 1.0 / 6) &&
                      gate.beta == 0.5,
                  UnaryKind::hard_swish, scale);
    case UnaryKind::clamp:
      return when(shift == 0 && gate.alpha == 0 && std::isnormal(gate.beta) && gate.beta > 0 &&
                      matches(argument, {gate.beta / 2.0, gate.beta / 6.0}),
                  UnaryKind::hard_swish, scale * gate.beta);
    default:
      return std::nullopt;
  }
}

Value times(Value x, double factor) { return is_about(factor, 1) ? x : x * factor; }

class ActivationFinder {
 public:
  explicit ActivationFinder(const Rewriter& rewriter) : rewriter_(rewriter) {}

  Value replace(const Node& node) const {
    const Value y = node.output();
    if (producer_of(UnaryKind::clamp, y) != nullptr) {
      return hard_sigmoid({y});
    }
    if (const std::optional<Linear> linear = as_linear(y)) {
      if (linear->shift != 0 || rewriter_.readers(linear->x) != 1) {
        return {};
      }
      const Value result = hard_sigmoid(*linear);
      return result ? result : cancel_factor(*linear);
    }
    if (producer_of(BinaryKind::multiply, y) == nullptr || !is_float(y.dtype())) {
      return {};
    }
    const Value result = gated_product(node.input(0), node.input(1));
    return result ? result : gated_product(node.input(1), node.input(0));
  }

 private:
  /// Looks back through operations with scalars, as long as nothing else reads their results.
  Linear peel(Value value) const {
    Linear total{value};
    for (int depth = 0; depth < deepest && rewriter_.readers(total.x) == 1; ++depth) {
      const std::optional<Linear> step = as_linear(total.x);
      if (!step) {
        break;
      }
      total = {step->x, total.scale * step->scale, total.scale * step->shift + total.shift};
    }
    return total;
  }

  Value gated_product(Value a, Value b) const {
    const Linear input = peel(a);
    const Linear output = peel(b);
    const Node* gate = rewriter_.sole_producer<op::Unary>(output.x);
    if (gate == nullptr || input.shift != 0) {
      return {};
    }
    const std::optional<Cubic> argument = as_cubic(gate->input(0), input.x);
    const std::optional<Activation> activation =
        argument ? gated(*gate->op.as<op::Unary>(), *argument, output.scale, output.shift)
                 : std::nullopt;
    if (!activation) {
      return {};
    }
    return times(unary(activation->kind, input.x), input.scale * activation->factor);
  }

  /// scale * clamp(a * x + b, 0, 1 / scale)
  Value hard_sigmoid(const Linear& scaled) const {
    const Node* clamp = producer_of(UnaryKind::clamp, scaled.x);
    if (clamp == nullptr) {
      return {};
    }
    const auto& bounds = *clamp->op.as<op::Unary>();
    const Linear inner = peel(clamp->input(0));
    if (bounds.alpha != 0 || scaled.scale <= 0 || !is_about(bounds.beta * scaled.scale, 1) ||
        inner.shift == 0 || inner.x.dtype() != DataType::float32) {
      return {};
    }
    return unary(UnaryKind::hard_sigmoid, inner.x, static_cast<float>(inner.scale / bounds.beta),
                 static_cast<float>(inner.shift / bounds.beta));
  }

  /// Where the constant comes last, as in x * relu6(x + 3) / 6, it undoes the factor that was left
  /// after the activation.
  static Value cancel_factor(const Linear& outer) {
    const std::optional<Linear> inner = as_linear(outer.x);
    if (!inner || inner->shift != 0 || !is_about(inner->scale * outer.scale, 1)) {
      return {};
    }
    const auto* unary = produced_by<op::Unary>(inner->x);
    const bool is_activation =
        unary != nullptr && (unary->kind == UnaryKind::hard_swish ||
                             unary->kind == UnaryKind::gelu || unary->kind == UnaryKind::gelu_tanh);
    return is_activation ? inner->x : Value();
  }

  const Rewriter& rewriter_;
};

}  // namespace

void recognize_activations(Graph& graph) {
  if (has_any<op::Unary>(graph)) {
    Rewriter rewriter(graph);
    const ActivationFinder finder(rewriter);
    rewriter.sweep([&](const Node& node) { return finder.replace(node); });
  }
}

}  // namespace ulna

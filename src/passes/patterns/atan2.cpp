// ONNX has no atan2, so PyTorch's exporters write it out:
//
//   angle = atan(y / x)
//   result = x < 0 ? (y > 0 ? angle + pi : angle - pi) : angle
//
// That is NaN where y and x are both zero, as they are in the spectrum of silence, and has the
// wrong sign for y = +0 and for x = -0. The model was trained with the real function, so it gets
// that. A newer exporter goes on to turn NaN into 0, which is left as it is.

#include <algorithm>
#include <numbers>

#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

using op::BinaryKind;

/// Tools that convert a model to float16 put casts round the ops that they keep in float32.
Value before_float_casts(Value x) {
  while (produced_by<op::Cast>(x) != nullptr && is_float(x.dtype()) &&
         is_float(x.producer()->input(0).dtype())) {
    x = x.producer()->input(0);
  }
  return x;
}

/// The Select that makes a value, or null.
const Node* selection_of(Value value) {
  value = before_float_casts(value);
  return produced_by<op::Select>(value) != nullptr ? value.producer() : nullptr;
}

/// Whether a condition is sign * x > 0.
bool tests_sign(Value condition, Value x, int sign) {
  if (condition.constant() && x.constant()) {
    const Value zero = scalar_like(x, 0);
    const Value folded = sign > 0 ? less(zero, x) : less(x, zero);
    return folded.constant() && folded.constant().key() == condition.constant().key();
  }
  const Node* test = producer_of(BinaryKind::less, condition);
  const size_t slot = sign > 0 ? 1 : 0;
  return test != nullptr && before_float_casts(test->input(slot)) == before_float_casts(x) &&
         constant_scalar(test->input(1 - slot)) == 0.0;
}

/// Whether a value is angle + sign * pi.
bool is_half_turn_from(Value value, Value angle, int sign) {
  constexpr double pi_as_float16 = 3.140625;
  const std::optional<Linear> sum = as_linear(before_float_casts(value));
  return sum && before_float_casts(sum->x) == angle && sum->scale == 1 &&
         (is_about(sum->shift, sign * std::numbers::pi) || sum->shift == sign * pi_as_float16);
}

Value as_atan2(const Node& node) {
  const Node* turned = is_any<op::Select>(node.op) ? selection_of(node.input(1)) : nullptr;
  if (turned == nullptr) {
    return {};
  }
  const Value angle = before_float_casts(node.input(2));
  const Node* atan = producer_of(op::UnaryKind::atan, angle);
  const Node* slope = atan != nullptr
                          ? producer_of(BinaryKind::divide, before_float_casts(atan->input(0)))
                          : nullptr;
  if (slope == nullptr || angle.shape() != node.output().shape()) {
    return {};
  }
  const Value y = slope->input(0);
  const Value x = slope->input(1);
  const bool matches = tests_sign(node.input(0), x, -1) && tests_sign(turned->input(0), y, 1) &&
                       is_half_turn_from(turned->input(1), angle, 1) &&
                       is_half_turn_from(turned->input(2), angle, -1);
  return matches ? cast(binary(BinaryKind::atan2, y, x), node.output().dtype()) : Value();
}

}  // namespace

void recognize_atan2(Graph& graph) {
  const auto is_atan = [](const Node* node) {
    const auto* unary = node->op.as<op::Unary>();
    return unary != nullptr && unary->kind == op::UnaryKind::atan;
  };
  if (std::any_of(graph.nodes.begin(), graph.nodes.end(), is_atan)) {
    Rewriter(graph).sweep(&as_atan2);
  }
}

}  // namespace ulna

#include "formats/onnx/operators/activation.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

using op::UnaryKind;

Value softsign(Value x) { return x / (unary(UnaryKind::abs, x) + 1); }

Value thresholded_relu(Value x, float threshold) {
  return select_or(less(scalar_like(x, threshold), x), x, 0);
}

template <UnaryKind kind>
Value of_kind(Value x, float alpha, float beta) {
  return unary(kind, x, alpha, beta);
}

constexpr NamedActivation named_activations[] = {
    {"Affine", [](Value x, float alpha, float beta) { return x * alpha + beta; }, 1, 0},
    {"Elu", of_kind<UnaryKind::elu>, 1},
    {"HardSigmoid", of_kind<UnaryKind::hard_sigmoid>, 0.2F, 0.5F},
    {"LeakyRelu", of_kind<UnaryKind::leaky_relu>, 0.01F},
    {"Relu", [](Value x, float, float) { return relu(x); }},
    {"ScaledTanh",
     [](Value x, float alpha, float beta) { return unary(UnaryKind::tanh, x * beta) * alpha; }, 1,
     1},
    {"Sigmoid", of_kind<UnaryKind::sigmoid>},
    {"Softplus", of_kind<UnaryKind::softplus>},
    {"Softsign", [](Value x, float, float) { return softsign(x); }},
    {"Tanh", of_kind<UnaryKind::tanh>},
    {"ThresholdedRelu", [](Value x, float alpha, float) { return thresholded_relu(x, alpha); }, 1},
};

Value lower_relu(const Call& call) { return relu(call.input(0)); }

Value lower_leaky_relu(const Call& call) {
  return unary(UnaryKind::leaky_relu, call.input(0), call.node.real("alpha", 0.01F));
}

Value lower_thresholded_relu(const Call& call) {
  return thresholded_relu(call.input(0), call.node.real("alpha", 1));
}

Value lower_elu(const Call& call) {
  return unary(UnaryKind::elu, call.input(0), call.node.real("alpha", 1));
}

Value lower_selu(const Call& call) { return selu(call.input(0), call.node, "alpha", "gamma"); }

Value lower_celu(const Call& call) {
  const Value x = call.input(0);
  const float alpha = call.node.real("alpha", 1);
  if (alpha > 0) {
    return unary(UnaryKind::elu, x / alpha, 1) * alpha;
  }
  return relu(x) + minimum((unary(UnaryKind::exp, x / alpha) - 1) * alpha, scalar_like(x, 0));
}

Value lower_hard_sigmoid(const Call& call) {
  return unary(UnaryKind::hard_sigmoid, call.input(0), call.node.real("alpha", 0.2F),
               call.node.real("beta", 0.5F));
}

Value lower_gelu(const Call& call) {
  const bool by_tanh = call.node.text("approximate", "none") == "tanh";
  return unary(by_tanh ? UnaryKind::gelu_tanh : UnaryKind::gelu, call.input(0));
}

Value lower_mish(const Call& call) {
  const Value x = call.input(0);
  return x * unary(UnaryKind::tanh, unary(UnaryKind::softplus, x));
}

Value lower_swish(const Call& call) {
  const Value x = call.input(0);
  const float alpha = call.node.real("alpha", 1);
  return alpha == 1 ? unary(UnaryKind::silu, x) : x * unary(UnaryKind::sigmoid, x * alpha);
}

Value lower_softsign(const Call& call) { return softsign(call.input(0)); }

Value lower_shrink(const Call& call) {
  const DataType dtype = call.input(0).dtype();
  const Value x = is_float(dtype) ? call.input(0) : cast(call.input(0), DataType::float64);
  const float bias = call.node.real("bias", 0);
  const Value limit = scalar_like(x, call.node.real("lambd", 0.5F));
  return cast(select(less(x, -limit), x + bias, select_or(less(limit, x), x - bias, 0)), dtype);
}

Value plain_softmax(Value x, int64_t axis) { return softmax(x, axis); }

Value log_softmax(Value x, int64_t axis) { return softmax(x, axis, true); }

Value hardmax(Value x, int64_t axis) {
  if (x.dim(axis) == 0) {
    return x;
  }
  return one_hot(arg_reduce(x, axis, true, false), x.dim(axis), scalar_like(x, 1),
                 scalar_like(x, 0), axis);
}

template <Value (*function)(Value, int64_t)>
Value lower_like_softmax(const Call& call) {
  const int64_t axis = call.node.integer("axis", call.node.opset < 13 ? 1 : -1);
  return along_softmax_axis(call.input(0), axis, call.node.opset,
                            [](Value x, int64_t along) { return function(x, along); });
}

/// `ratio` and `seed` bear only on training.
Value lower_dropout(const Call& call) {
  const Value x = call.input(0);
  if (call.input(2) && call.known_integer(call.input(2)) != 0) {
    const double ratio = call.input(1) ? call.known_real(call.input(1)) : 0.5;
    if (ratio != 0) {
      unsupported("training_mode is on with a ratio of {}; only inference is supported", ratio);
    }
  }
  if (call.wants_output(1)) {
    const DataType mask_type = call.node.opset < 10 ? x.dtype() : DataType::boolean;
    call.set_output(1, full(call.graph(), {mask_type, x.shape()}, 1));
  }
  return x;
}

constexpr Operator activation_table[] = {
    {"Celu", lower_celu, "alpha"},
    {"Dropout", lower_dropout, "ratio seed", "Not in training mode.", 7},
    {"Elu", lower_elu, "alpha"},
    {"Gelu", lower_gelu, "approximate=none|tanh"},
    {"HardSigmoid", lower_hard_sigmoid, "alpha beta"},
    {"HardSwish", lower_unary<UnaryKind::hard_swish>},
    {"Hardmax", lower_like_softmax<hardmax>, "axis"},
    {"LeakyRelu", lower_leaky_relu, "alpha"},
    {"LogSoftmax", lower_like_softmax<log_softmax>, "axis"},
    {"Mish", lower_mish},
    {.name = "PRelu", .lower = lower_binary<op::BinaryKind::prelu>, .oldest_opset = 7},
    {"Relu", lower_relu},
    {.name = "Selu", .lower = lower_selu, .attributes = "alpha gamma", .oldest_opset = 6},
    {"Shrink", lower_shrink, "bias lambd"},
    {"Sigmoid", lower_unary<UnaryKind::sigmoid>},
    {"Softmax", lower_like_softmax<plain_softmax>, "axis"},
    {"Softplus", lower_unary<UnaryKind::softplus>},
    {"Softsign", lower_softsign},
    {"Swish", lower_swish, "alpha"},
    {"Tanh", lower_unary<UnaryKind::tanh>},
    {"ThresholdedRelu", lower_thresholded_relu, "alpha"},
};

}  // namespace

Value along_softmax_axis(Value x, int64_t axis, int64_t opset,
                         FunctionRef<Value(Value, int64_t)> function) {
  const int first = normalize_axis(axis, x.rank());
  if (opset >= 13 || first == x.rank() - 1) {
    return function(x, first);
  }
  const Shape rows{count_between(x.shape(), 0, first), count_between(x.shape(), first, x.rank())};
  return reshape(function(reshape(x, rows), 1), x.shape());
}

/// Exporters differ in the case of these names.
const NamedActivation& find_activation(std::string_view name) {
  const auto same_letter = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  Names accepted;
  for (const NamedActivation& entry : named_activations) {
    if (std::equal(name.begin(), name.end(), entry.name.begin(), entry.name.end(), same_letter)) {
      return entry;
    }
    accepted.push_back(entry.name);
  }
  unsupported("the activation '{}' is not supported (accepted: {})", name, join(accepted));
}

Value selu(Value x, const BoundNode& node, std::string_view alpha, std::string_view gamma) {
  return unary(UnaryKind::elu, x, node.real(alpha, 1.6732632F)) * node.real(gamma, 1.0507010F);
}

Operators activation_operators() { return activation_table; }

}  // namespace ulna::onnx

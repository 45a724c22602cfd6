#include "ops/unary.hpp"

#include <algorithm>
#include <numbers>

#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

double clamped(double x, double low, double high) { return smaller(larger(x, low), high); }

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double compute(const Unary& op, double x) {
  using enum UnaryKind;
  using std::numbers::pi;
  switch (op.kind) {
    case abs:
      return std::fabs(x);
    case negate:
      return -x;
    case sign:
      return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case floor:
      return std::floor(x);
    case ceil:
      return std::ceil(x);
    case round:
      return std::nearbyint(x);
    case reciprocal:
      return 1 / x;
    case sqrt:
      return std::sqrt(x);
    case rsqrt:
      return 1 / std::sqrt(x);
    case exp:
      return std::exp(x);
    case log:
      return std::log(x);
    case erf:
      return std::erf(x);
    case sin:
      return std::sin(x);
    case cos:
      return std::cos(x);
    case tan:
      return std::tan(x);
    case asin:
      return std::asin(x);
    case acos:
      return std::acos(x);
    case atan:
      return std::atan(x);
    case sinh:
      return std::sinh(x);
    case cosh:
      return std::cosh(x);
    case tanh:
      return std::tanh(x);
    case asinh:
      return std::asinh(x);
    case acosh:
      return std::acosh(x);
    case atanh:
      return std::atanh(x);
    case is_nan:
      return std::isnan(x) ? 1 : 0;
    case clamp:
      return clamped(x, op.alpha, op.beta);
    case leaky_relu:
      return x < 0 ? op.alpha * x : x;
    case elu:
      return x < 0 ? op.alpha * std::expm1(x) : x;
    case softplus:
      return larger(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
    case sigmoid:
      return logistic(x);
    case silu:
      return x * logistic(x);
    case hard_sigmoid:
      return clamped(op.alpha * x + op.beta, 0, 1);
    case hard_swish:
      return x * clamped(x / 6 + 0.5, 0, 1);
    case gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))) / 2;
    case logical_not:
    case bitwise_not:
      break;
  }
  return x;
}

template <class T>
T compute(const Unary& op, T x) {
  const bool negative = std::is_signed_v<T> && static_cast<int64_t>(x) < 0;
  switch (op.kind) {
    case UnaryKind::abs:
      return negative ? minus<T>(0, x) : x;
    case UnaryKind::negate:
      return minus<T>(0, x);
    case UnaryKind::sign:
      return negative ? -1 : x != 0;
    case UnaryKind::logical_not:
      return x == 0;
    case UnaryKind::bitwise_not:
      return ~x;
    default:
      return x;
  }
}

bool accepts(UnaryKind kind, DataType dtype) {
  using enum UnaryKind;
  switch (kind) {
    case logical_not:
      return dtype == DataType::boolean;
    case bitwise_not:
      return is_integer(dtype);
    case abs:
    case negate:
    case sign:
    case floor:
    case ceil:
    case round:
    case clamp:
      return dtype != DataType::boolean;
    default:
      return is_float(dtype);
  }
}

/// An element within the bounds is copied, since a double does not hold every 64-bit integer.
void clamp_integers(const Unary& op, const TensorView& x, const MutableTensorView& y) {
  for (int64_t i = 0, count = x.shape.count(); i < count; ++i) {
    const double value = real_at(x, i);
    const double bounded = compute(op, value);
    if (bounded == value) {
      set_integer(y, i, integer_at(x, i));
    } else {
      set_real(y, i, bounded);
    }
  }
}

}  // namespace

std::string_view to_string(UnaryKind value) {
  constexpr std::string_view names[] = {
      "abs",      "negate",  "sign",       "logical_not",  "bitwise_not", "floor",
      "ceil",     "round",   "reciprocal", "sqrt",         "rsqrt",       "exp",
      "log",      "erf",     "sin",        "cos",          "tan",         "asin",
      "acos",     "atan",    "sinh",       "cosh",         "tanh",        "asinh",
      "acosh",    "atanh",   "is_nan",     "clamp",        "leaky_relu",  "elu",
      "softplus", "sigmoid", "silu",       "hard_sigmoid", "hard_swish",  "gelu",
      "gelu_tanh"};
  static_assert(std::size(names) == static_cast<size_t>(UnaryKind::gelu_tanh) + 1);
  return names[static_cast<size_t>(value)];
}

OutputTypes Unary::infer(InputTypes in) const {
  require(accepts(kind, in[0].dtype), "{} is not defined for {}", kind, in[0].dtype);
  require(!std::isnan(alpha) && !std::isnan(beta), "a parameter of {} is NaN", kind);
  return {{kind == UnaryKind::is_nan ? DataType::boolean : in[0].dtype, in[0].shape}};
}

void Unary::evaluate(Inputs in, Outputs out) const {
  const TensorView& x = in[0];
  if (kind == UnaryKind::clamp && !is_float(x.dtype)) {
    return clamp_integers(*this, x, out[0]);
  }
  in_domain(x.dtype, [&]<class T>(T) {
    for (int64_t i = 0, count = x.shape.count(); i < count; ++i) {
      set_element(out[0], i, compute(*this, element<T>(x, i)));
    }
  });
}

OutputTypes Cast::infer(InputTypes in) const { return {{dtype, in[0].shape}}; }

void Cast::evaluate(Inputs in, Outputs out) const {
  const TensorView& x = in[0];
  const int64_t count = x.shape.count();
  if (is_16_bit_float(x.dtype) && dtype == DataType::float32) {
    // All the weights of some models come this way at load time.
    const auto* halves = static_cast<const uint16_t*>(x.data);
    auto* floats = static_cast<float*>(out[0].data);
    std::transform(halves, halves + count, floats,
                   x.dtype == DataType::float16 ? half_to_float : bfloat16_to_float);
    return;
  }
  const bool as_real = is_float(x.dtype) || (x.dtype == DataType::uint64 && is_float(dtype));
  for (int64_t i = 0; i < count; ++i) {
    if (as_real) {
      set_real(out[0], i, real_at(x, i));
    } else {
      set_integer(out[0], i, integer_at(x, i));
    }
  }
}

}  // namespace ulna::op

#pragma once

#include "ops/op.hpp"

namespace ulna::op {

enum class UnaryKind {
  abs,
  negate,
  sign,
  logical_not,
  bitwise_not,
  floor,
  ceil,
  round,  ///< Ties to even.
  reciprocal,
  sqrt,
  rsqrt,
  exp,
  log,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  is_nan,        ///< Gives bool.
  clamp,         ///< min(max(x, alpha), beta). ReLU is clamp(0, infinity).
  leaky_relu,    ///< x < 0 ? alpha * x : x
  elu,           ///< x < 0 ? alpha * (exp(x) - 1) : x
  softplus,      ///< log(1 + exp(x))
  sigmoid,       ///< 1 / (1 + exp(-x))
  silu,          ///< x * sigmoid(x)
  hard_sigmoid,  ///< clamp(alpha * x + beta, 0, 1)
  hard_swish,    ///< x * clamp(x / 6 + 1 / 2, 0, 1)
  gelu,          ///< x * (1 + erf(x / sqrt(2))) / 2
  gelu_tanh,     ///< x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
};
std::string_view to_string(UnaryKind value);

/// y = kind(x), for each element.
struct Unary {
  static constexpr std::string_view name = "Unary";
  static constexpr OpId id = OpId::unary;
  UnaryKind kind;
  float alpha = 0;
  float beta = 0;

  void attributes(Attributes& visit) const {
    visit("kind", kind);
    visit("alpha", alpha);
    visit("beta", beta);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = x as another type, by the rules of `set_real` and `set_integer`.
struct Cast {
  static constexpr std::string_view name = "Cast";
  static constexpr OpId id = OpId::cast;
  DataType dtype;

  void attributes(Attributes& visit) const { visit("dtype", dtype); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// y[..., m, n] = bias[n] + sum over k of a[..., m, k] * b[..., k, n]. Leading axes broadcast.
/// Operands, of one float or integer type: a and b (rank 2 or more), optional bias [N].
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  static constexpr OpId id = OpId::matmul;
  /// Whether b is stored as [..., N, K].
  bool transpose_b = false;

  void attributes(Attributes& visit) const { visit("transpose_b", transpose_b); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

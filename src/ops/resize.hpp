#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// y[..., i, ...] = sum over t of weights[i, t] * x[..., indices[i, t], ...], along one axis.
/// Every interpolation is separable, so modes and coordinate rules are only ways of making these
/// two tables: see builder/resize.hpp.
/// Operands: x (float), indices (int32 [size, taps]), weights (float32 [size, taps]).
struct Resize {
  static constexpr std::string_view name = "Resize";
  static constexpr OpId id = OpId::resize;
  int axis;

  void attributes(Attributes& visit) const { visit("axis", axis); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// The shape of x after resizing along an axis. Refuses tables that do not fit each other.
Shape resized_shape(const Shape& x, int axis, const TensorType& indices, const TensorType& weights);

}  // namespace ulna::op

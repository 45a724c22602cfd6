#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// The coordinates of the elements of x that are not zero, in row-major order.
/// Results: coordinates (int64 [elements of x, rank of x]), and how many rows of them count (an
/// int64 scalar). The other rows must not be read: a kernel may leave them unwritten.
struct NonZero {
  static constexpr std::string_view name = "NonZero";
  static constexpr OpId id = OpId::nonzero;

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// y[k] = sum over j of x[j] * exp(-2 pi i j k / n), along an axis of any length n. The inverse has
/// the opposite sign, and divides by n.
/// The last axis of x (float) holds real and imaginary parts, or has size 1 for real numbers. That
/// of y always has size 2. `axis` is any of the others.
struct Fft {
  static constexpr std::string_view name = "Fft";
  static constexpr OpId id = OpId::fft;
  int axis;
  bool inverse = false;

  void attributes(Attributes& visit) const {
    visit("axis", axis);
    visit("inverse", inverse);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

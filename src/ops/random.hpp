#pragma once

#include "ops/op.hpp"

namespace ulna::op {

enum class Distribution {
  uniform,  ///< From 0 up to, but not including, 1.
  normal,   ///< With mean 0 and variance 1.
};
std::string_view to_string(Distribution value);

/// Pseudo-random float32 numbers that depend on nothing but the operand, so that this is as pure as
/// any other op. Operand: the key (an int64 scalar). Neighbouring keys give unrelated numbers.
struct Random {
  static constexpr std::string_view name = "Random";
  static constexpr OpId id = OpId::random;
  Distribution distribution;
  Shape shape;

  void attributes(Attributes& visit) const {
    visit("distribution", distribution);
    visit("shape", shape);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

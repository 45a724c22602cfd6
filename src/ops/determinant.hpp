#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// The determinant of each square matrix in the last two axes of x (float).
struct Determinant {
  static constexpr std::string_view name = "Determinant";
  static constexpr OpId id = OpId::determinant;

  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

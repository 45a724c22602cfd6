#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// y = exp(x - max) / sum of exp(x - max) along an axis, or the logarithm of that.
struct Softmax {
  static constexpr std::string_view name = "Softmax";
  static constexpr OpId id = OpId::softmax;
  int axis;
  bool logarithm = false;

  void attributes(Attributes& visit) const {
    visit("axis", axis);
    visit("logarithm", logarithm);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, with the statistics taken along an
/// axis. Operands: x, optional scale and bias, each [the last dimension of x].
struct Normalize {
  static constexpr std::string_view name = "Normalize";
  static constexpr OpId id = OpId::normalize;
  int axis;
  float epsilon;
  /// False takes the mean as zero, which gives RMS normalisation.
  bool centred = true;

  void attributes(Attributes& visit) const {
    visit("axis", axis);
    visit("epsilon", epsilon);
    visit("centred", centred);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

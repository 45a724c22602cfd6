#pragma once

#include "ops/op.hpp"
#include "ops/window.hpp"

namespace ulna::op {

/// y[n, p, o] = bias[o] + sum over taps k and the channels c of o's group of
///              x[n, p * stride + k * dilation - pad_before, c] * w[o, k, c], with zeros outside x.
/// Operands: x [N, spatial..., C], w [O, window.size..., C / groups], optional bias [O].
struct Conv {
  static constexpr std::string_view name = "Conv";
  static constexpr OpId id = OpId::conv;
  Window window;
  int64_t groups = 1;

  void attributes(Attributes& visit) const {
    visit("window", window);
    visit("groups", groups);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// Each x[n, p, c] * w[o, k, c] is added to y[n, p * stride + k * dilation - pad_before, o], which
/// starts as bias[o]. The output's size is (input - 1) * stride + extent - pad_before - pad_after;
/// negative padding lengthens it. Operands are shaped as for Conv.
struct ConvTranspose {
  static constexpr std::string_view name = "ConvTranspose";
  static constexpr OpId id = OpId::conv_transpose;
  Window window;
  int64_t groups = 1;

  void attributes(Attributes& visit) const {
    visit("window", window);
    visit("groups", groups);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

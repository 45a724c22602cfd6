#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// y = softmax(scale * q @ transpose(k) + mask) @ v. A row whose scores are all -infinity gives 0.
/// Operands: q [B, H, L, D], k [B, G, S, D], v [B, G, S, E], and an optional mask of the same
/// float type that broadcasts to [B, H, L, S]. Query head h uses key head h / (H / G).
struct Attention {
  static constexpr std::string_view name = "Attention";
  float scale = 1;

  void attributes(Attributes& visit) const { visit("scale", scale); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

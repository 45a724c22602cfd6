#pragma once

#include <limits>

#include "ops/op.hpp"

namespace ulna::op {

/// Which rows of attention weigh every key by 0, where a plain softmax would give NaN.
enum class ZeroedRows {
  none,
  empty,      ///< Those whose scores are all -infinity.
  undefined,  ///< Those, and any with a score that is NaN or +infinity.
};
std::string_view to_string(ZeroedRows value);

/// y = softmax((visible ? scale * q @ transpose(k) : fill) + bias) @ v
///
/// A key that is not visible has no say in the weights, whatever it holds. Its value is still
/// multiplied by its weight, as in the products that a model writes out.
/// Operands: q [B, H, L, D], k [B, G, S, D], v [B, G, S, E], and optionally bias, of the same float
/// type, and visible (bool), which broadcast to [B, H, L, S]. Query head h uses key head
/// h / (H / G).
struct Attention {
  static constexpr std::string_view name = "Attention";
  static constexpr OpId id = OpId::attention;
  static constexpr size_t bias_slot = 3;
  static constexpr size_t visible_slot = 4;

  float scale = 1;
  float fill = -std::numeric_limits<float>::infinity();
  ZeroedRows zeroed = ZeroedRows::empty;

  void attributes(Attributes& visit) const {
    visit("scale", scale);
    visit("fill", fill);
    visit("zeroed", zeroed);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

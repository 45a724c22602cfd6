#pragma once

#include "ops/op.hpp"
#include "ops/window.hpp"

namespace ulna::op {

enum class PoolKind {
  max,                   ///< Padding never wins. Takes integers too.
  average,               ///< Divides by the taps inside the input.
  average_with_padding,  ///< Divides by the taps inside the padded input.
};
std::string_view to_string(PoolKind value);

/// Reduces each window of x [N, spatial..., C], channel by channel.
struct Pool {
  static constexpr std::string_view name = "Pool";
  static constexpr OpId id = OpId::pool;
  PoolKind kind;
  Window window;
  /// See `Window::output_size`.
  bool round_up = false;

  void attributes(Attributes& visit) const {
    visit("kind", kind);
    visit("window", window);
    visit("round_up", round_up);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// Finds the distinct rows of x [N, M]. NaNs count as equal, and as larger than any number.
/// Results, all int64: where each distinct row first occurs ([N], padded with zeros), which of them
/// each row of x is ([N]), how often each occurs ([N], padded with zeros), and how many there are.
struct Unique {
  static constexpr std::string_view name = "Unique";
  static constexpr OpId id = OpId::unique;
  /// Whether they come in ascending order. Otherwise they come as they first occur.
  bool sorted = true;

  void attributes(Attributes& visit) const { visit("sorted", sorted); }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

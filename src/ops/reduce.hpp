#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// On bool, `min` is "all" and `max` is "any".
enum class ReduceKind { sum, mean, product, min, max };
std::string_view to_string(ReduceKind value);

/// Reduces over distinct axes, which stay with size 1. Over no elements it gives the identity.
struct Reduce {
  static constexpr std::string_view name = "Reduce";
  static constexpr OpId id = OpId::reduce;
  ReduceKind kind;
  Dims axes;

  void attributes(Attributes& visit) const {
    visit("kind", kind);
    visit("axes", axes);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// The int64 index of the largest or smallest element along an axis, which stays with size 1.
/// NaN wins either way.
struct ArgReduce {
  static constexpr std::string_view name = "ArgReduce";
  static constexpr OpId id = OpId::arg_reduce;
  int axis;
  bool largest = true;
  /// Which of equal elements wins.
  bool last_wins = false;

  void attributes(Attributes& visit) const {
    visit("axis", axis);
    visit("largest", largest);
    visit("last_wins", last_wins);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// The running sum or product along an axis.
struct Scan {
  static constexpr std::string_view name = "Scan";
  static constexpr OpId id = OpId::scan;
  ReduceKind kind;
  int axis;
  /// Whether each result leaves its own element out.
  bool exclusive = false;
  bool reverse = false;

  void attributes(Attributes& visit) const {
    visit("kind", kind);
    visit("axis", axis);
    visit("exclusive", exclusive);
    visit("reverse", reverse);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// The k largest or smallest elements along an axis, in order, and their int64 indices. Of equal
/// elements the earlier comes first. NaN counts as the largest.
struct TopK {
  static constexpr std::string_view name = "TopK";
  static constexpr OpId id = OpId::top_k;
  int axis;
  int64_t k;
  bool largest = true;

  void attributes(Attributes& visit) const {
    visit("axis", axis);
    visit("k", k);
    visit("largest", largest);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// Adds rows to a cache, after those that are kept of it. Along `axis`, with L new rows:
///
///   y[i] = x[i]              for i < start
///          rows[i - start]   for start <= i < start + L
///          0                 up to `end`
///
/// Operands: x, rows, starts (int64: a scalar, or one for each index of the first axis), and two
/// optional int64 scalars: `held`, the rows of x that mean something, and `end`. They let x and y
/// have spare capacity, which nothing may read. Without them, x and y have none.
struct Append {
  static constexpr std::string_view name = "Append";
  static constexpr OpId id = OpId::append;
  enum : size_t { cache_slot, rows_slot, starts_slot, held_slot, end_slot };

  int axis;
  /// Of y along the axis.
  int64_t size;

  /// Refuses a start that leaves a gap, or too little room.
  static void check_start(int64_t start, int64_t held, int64_t added, int64_t end);

  void attributes(Attributes& visit) const {
    visit("axis", axis);
    visit("size", size);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

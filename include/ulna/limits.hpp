#pragma once

#include <cstdint>

namespace ulna {

/// What a model may ask for. Past one of these, it is refused with an Error of the kind `limit`,
/// before the memory is taken or the work begun. Lower them for files that you do not trust.
///
/// Work is counted in multiply-adds, or in elements read and written.
struct Limits {
  /// Of any one tensor. At most 2^40.
  int64_t tensor_bytes = int64_t{4} << 30;
  /// Of the weights, the working memory and the results of one run together.
  int64_t total_bytes = int64_t{16} << 30;
  /// Operators, with calls expanded, and likewise the simpler ones that they turn into.
  int64_t nodes = 2'000'000;
  /// Of subgraphs, functions and loops inside one another. At most 200.
  int nesting = 48;
  /// Of all the loops in one run together.
  int64_t loop_iterations = 1'000'000;
  /// Spent on constants while planning for one set of shapes.
  int64_t folding_work = 20'000'000'000;
  /// Of one run.
  int64_t run_work = 100'000'000'000'000;
};

}  // namespace ulna

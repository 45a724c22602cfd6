#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace ulna {

/// What a graph's shapes say that it will ask for, held against the limits. This refuses most
/// models that are too large before they take anything; a `Meter` stops the rest.
class Demand {
 public:
  /// Refuses too much work or too many bytes, before any weight is packed.
  Demand(const Graph& graph, const Limits& limits);

  /// Refuses a plan of the graph whose arena is too large.
  void check_arena(size_t bytes, std::optional<size_t> budget) const;

  double work() const { return work_; }
  int64_t result_bytes() const { return static_cast<int64_t>(result_bytes_); }

 private:
  const Limits& limits_;
  double work_ = 0;
  double result_bytes_ = 0;
  /// Of the constants and the results.
  double bytes_ = 0;
};

}  // namespace ulna

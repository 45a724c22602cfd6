#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace ulna {

/// What a graph asks for, held against the limits.
class Demand {
 public:
  /// Refuses too much work or too many bytes, before any weight is packed.
  Demand(const Graph& graph, const Limits& limits);

  /// Refuses a plan of the graph whose arena is too large.
  void check_arena(size_t bytes, std::optional<size_t> budget) const;

  double work() const { return work_; }

 private:
  const Limits& limits_;
  double work_ = 0;
  /// Of the constants and the results.
  double bytes_ = 0;
};

}  // namespace ulna

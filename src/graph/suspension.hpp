#pragma once

#include <optional>

#include "graph/lowering.hpp"
#include "graph/segment.hpp"

namespace ulna {

/// Thrown through a step that needs the run.
struct Suspension {
  Value needed{};
  std::optional<Loop> loop{};
};

/// Ends a segment at such a step. All that later steps read becomes a result of its graph.
void suspend(const Suspension& suspension, Snapshot at, Segment& segment);

}  // namespace ulna

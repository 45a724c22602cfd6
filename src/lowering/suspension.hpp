#pragma once

#include <optional>

#include "lowering/lowering.hpp"
#include "lowering/segment.hpp"

namespace ulna {

/// Thrown through an instruction that needs the run.
struct Suspension {
  Value needed{};
  std::optional<Loop> loop{};
};

/// Ends a segment at such an instruction. All that later instructions read becomes a result of its
/// graph.
void suspend(const Suspension& suspension, Snapshot at, Segment& segment);

}  // namespace ulna

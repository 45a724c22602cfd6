#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/common/backend.hpp"

namespace ulna {

/// Where one node of the simplified graph runs.
struct NodePlacement {
  Layer layer;
  const Backend* backend = nullptr;
  /// What the backends before that one said.
  std::string reason{};
  /// The position of the node that it is now, or is a part of.
  size_t step = 0;
  int64_t multiply_adds = 0;
};

struct Optimized {
  /// One for each of the graph's nodes as they are now, in order.
  std::vector<WorkloadPtr> workloads;
  std::vector<const Backend*> backends;
  /// One for each of the graph's nodes as they were.
  std::vector<NodePlacement> placements;
};

/// Gives each node to the first backend that takes it, offers each backend its parts, and splices
/// the PreCompiled nodes that come back into the graph. What a backend fails goes to the next one.
/// If none is left, the error lists the layers.
Optimized optimize(Graph& graph, std::span<const Backend* const> backends,
                   const CompileContext& context);

}  // namespace ulna

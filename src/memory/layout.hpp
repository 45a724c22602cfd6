#pragma once

#include <span>
#include <vector>

#include <ulna/outline.hpp>

#include "ir/graph.hpp"
#include "memory/memory_info.hpp"
#include "memory/packing.hpp"

namespace ulna {

/// Where a tensor lies during a run. The graph's inputs and outputs stay in the caller's memory.
struct Location {
  enum class Space { none, arena, input, output, constant };

  Space space = Space::none;
  /// An offset in the arena, the index of an input or output, or a constant's value id.
  size_t position = 0;

  bool operator==(const Location& other) const = default;
};

/// A step that may be given one address for an input of the graph and for an output.
struct Update {
  size_t step;
  size_t input;
  size_t output;
};

struct MemoryLayout {
  /// By value id.
  std::vector<Location> values;
  /// By step.
  std::vector<Location> scratch;
  std::vector<Outline::PlacedBlock> blocks;
  std::vector<Update> updates;
  size_t arena_bytes = 0;
  size_t arena_alignment = default_alignment;
  size_t lower_bound_bytes = 0;
};

/// Finds each tensor's lifetime, lets tensors share memory where workloads allow it, and packs the
/// rest. `needs` has a list for each of the graph's nodes, in order. An output that a list leaves
/// out gets its own size and the default alignment.
MemoryLayout plan_memory(const Graph& graph, std::span<const std::vector<MemoryInfo>> needs,
                         const PackingStrategy* strategy = nullptr);

}  // namespace ulna

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "ir/graph.hpp"

namespace ulna {

/// Groups the graph's nodes into parts of one owner each, such that no path leaves a part and comes
/// back to it. `owners` is by node id; nodes with a negative owner are left out.
std::vector<std::vector<const Node*>> partition(const Graph& graph, std::span<const int> owners);

/// Orders items so that each comes after the makers of its inputs, and otherwise as they are.
/// `item_of` gives the item that a node belongs to, or -1. Nothing, if there is a cycle.
std::optional<std::vector<int>> dependency_order(std::span<const Values* const> inputs,
                                                 FunctionRef<int(const Node&)> item_of);

}  // namespace ulna

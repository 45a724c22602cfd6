#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace ulna {

/// Nodes that work in any order of axes, and are connected, form a region. All of it works in one
/// order, so transposes are needed only round its edge.
struct Layout {
  std::vector<const Node*> nodes;
  Dims permutation;
};

/// The regions whose edges would move fewer bytes in another order than they do now.
std::vector<Layout> choose_layouts(const Graph& graph);

}  // namespace ulna

#pragma once

#include "backends/common/backend.hpp"

namespace ulna::opencl {

/// The nodes that one kernel does.
struct Chain {
  const Node* anchor;
  /// A transpose that the anchor does as it writes.
  const Node* transpose = nullptr;
  /// Elementwise nodes and transposes that keep the last axis, each the only reader of the one
  /// before.
  std::vector<const Node*> followers{};

  /// Products of the same input that run in the same launch, as a transformer's three do. Like this
  /// chain, they have only reshapes for followers.
  std::vector<Chain> siblings{};

  /// Nodes before the anchor that its kernel does too; see absorbing.hpp.
  std::vector<const Node*> absorbed{};
  /// Whether the anchor reads its weights as compact_matrix.hpp has them.
  bool is_compact = false;
  /// At most one such product of the same input, whose result only a follower reads, as in a gated
  /// feed-forward layer. The same work-item computes both.
  std::vector<Chain> partner{};

  bool has_absorbed(const Node* node) const;

  /// Whether the followers leave the anchor's elements as they are.
  bool only_reshapes() const;

  /// What the first follower reads.
  Value anchor_output() const { return (transpose != nullptr ? transpose : anchor)->output(); }
  Value output() const { return followers.empty() ? anchor_output() : followers.back()->output(); }
};

/// In an order in which they can run. A StridedCopy that its reader does as it reads is in none.
std::vector<Chain> find_chains(const Subgraph& subgraph, const Values& outputs);

}  // namespace ulna::opencl

#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/target.hpp"

namespace ulna::cpu {

/// Nodes that one workload stands for.
struct Fused {
  std::vector<const Node*> nodes;
  Values inputs{};
  Value output{};
  WorkloadPtr workload{};
};

/// Appends an input of a compiled node, and returns its slot.
inline int add_input(Values& inputs, Value value) {
  inputs.push_back(value);
  return static_cast<int>(inputs.size()) - 1;
}

/// What a fusion may take from around the node that it starts at.
class Neighbours {
 public:
  explicit Neighbours(const Subgraph& subgraph);

  /// The free node that is the value's only reader anywhere. Null if there is none.
  const Node* sole_reader(Value value) const;

  /// The free node that makes a value which has only one reader. Null if there is none.
  const Node* private_producer(Value value) const;

  bool has_one_reader(Value value) const { return reader_counts_[value.id()] == 1; }
  bool is_free(const Node* node) const { return node != nullptr && free_[node->id]; }
  void take(const std::vector<const Node*>& nodes);

 private:
  std::span<const int> reader_counts_;
  /// By value id.
  std::vector<const Node*> readers_;
  /// By node id: in the subgraph, and not yet fused.
  std::vector<bool> free_;
};

// Each gives nothing unless it can start at the node.

/// A product with constant weights, its epilogue, and the products that run best in strips with it.
std::optional<Fused> fuse_products(const Node& node, const Neighbours& neighbours,
                                   const Target& target);

/// Attention, or a product of two run-time matrices, with the transposes around it.
std::optional<Fused> fuse_attention(const Node& node, const Neighbours& neighbours,
                                    const Target& target);
std::optional<Fused> fuse_matmul(const Node& node, const Neighbours& neighbours,
                                 const Target& target);

/// A Gather from a constant, which is read where it lies in the model's file.
std::optional<Fused> fuse_lookup(const Node& node, const Neighbours& neighbours,
                                 const Target& target);

/// A Concat, with the copies that make its parts, and any of the earlier fusions that do.
Fused fuse_concat(const Node& concat, const Neighbours& neighbours, std::vector<Fused>& earlier);

/// Substitutes all that can be fused, and leaves the rest untouched.
SubgraphAnswer fuse(const Subgraph& subgraph, const Target& target);

}  // namespace ulna::cpu

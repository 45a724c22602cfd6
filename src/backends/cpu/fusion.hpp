#pragma once

#include <optional>
#include <vector>

#include "backends/common/neighbours.hpp"
#include "backends/cpu/target.hpp"

namespace ulna::cpu {

class HalfForm;

/// Nodes that one workload stands for.
struct Fused {
  std::vector<const Node*> nodes;
  Values inputs{};
  Value output{};
  WorkloadPtr workload{};
  /// Those after the first, of an op that has several.
  Values more_outputs{};
  /// In fp16, for one that can take tensors that are held as halves.
  std::shared_ptr<const HalfForm> half_form{};
};

/// Appends an input of a compiled node, and returns its slot.
inline int add_input(Values& inputs, Value value) {
  inputs.push_back(value);
  return static_cast<int>(inputs.size()) - 1;
}

// Each gives nothing unless it can start at the node.

/// A product with constant weights, its epilogue, and the products that run best in strips with it.
std::optional<Fused> fuse_products(const Node& node, const Neighbours& neighbours,
                                   const Target& target);

/// A product, with its epilogue, or a Gather, whose constant is worth holding in its storage type.
std::optional<Fused> fuse_compact_product(const Node& node, const Neighbours& neighbours,
                                          const Target& target);
std::optional<Fused> fuse_compact_lookup(const Node& node, const Neighbours& neighbours,
                                         const Target& target);
/// About what the weights of such a product take.
std::optional<size_t> compact_weight_bytes(const Node& node, const Target& target);

/// Attention, or a product of two run-time matrices, with the transposes around it.
std::optional<Fused> fuse_attention(const Node& node, const Neighbours& neighbours,
                                    const Target& target);
std::optional<Fused> fuse_matmul(const Node& node, const Neighbours& neighbours,
                                 const Target& target);

/// A Gather from a constant, which is read where it lies in the model's file.
std::optional<Fused> fuse_lookup(const Node& node, const Neighbours& neighbours,
                                 const Target& target);

/// A Recurrent, which needs no operand for the weights that it has packed.
std::optional<Fused> fuse_recurrent(const Node& node, const Neighbours& neighbours,
                                    const Target& target);

/// A Concat, with the copies that make its parts, and any of the earlier fusions that do.
/// `held_as` is the type in memory of all its parts and its result.
Fused fuse_concat(const Node& concat, DataType held_as, const Neighbours& neighbours,
                  std::vector<Fused>& earlier);

/// Substitutes all that can be fused, and leaves the rest untouched.
SubgraphAnswer fuse(const Subgraph& subgraph, const Target& target);

}  // namespace ulna::cpu

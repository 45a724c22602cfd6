#pragma once

#include <span>
#include <vector>

#include "backends/common/backend.hpp"
#include "base/function_ref.hpp"

namespace ulna {

/// What a backend may fuse with a node of a subgraph. A tensor can vanish into a fused kernel only
/// if it has one reader, and a node can be in only one kernel: it is free until it has been taken.
class Neighbours {
 public:
  using Nodes = SmallVector<const Node*, 8>;

  explicit Neighbours(const Subgraph& subgraph);

  /// The free node that is the value's only reader anywhere. Null if there is none.
  const Node* sole_reader(Value value) const;
  /// The same, if that reader is a transpose.
  const Node* sole_transpose(Value value) const;
  /// The free node that makes a value which has only one reader. Null if there is none.
  const Node* private_producer(Value value) const;

  /// The sole reader of a value, the sole reader of its result, and so on, for as long as `absorb`
  /// agrees to each. It is told which operand the chain comes in by.
  Nodes chain_after(Value value, FunctionRef<bool(const Node& reader, Value flowing)> absorb) const;

  bool has_one_reader(Value value) const { return reader_counts_[value.id()] == 1; }
  bool is_free(const Node* node) const { return node != nullptr && free_[node->id]; }
  void take(const std::vector<const Node*>& nodes);

 private:
  std::span<const int> reader_counts_;
  /// By value id.
  std::vector<const Node*> readers_;
  /// By node id.
  std::vector<bool> free_;
};

}  // namespace ulna

#pragma once

#include <algorithm>
#include <vector>

#include "base/function_ref.hpp"
#include "ir/graph.hpp"

namespace ulna {

template <class... Ops>
bool is_any(const Op& op) {
  return ((op.as<Ops>() != nullptr) || ...);
}

/// One sweep over a graph, in linear time. A rule sees each node with its operands already
/// rewritten, looks back at their producers, and builds a replacement with the builder. Nodes that
/// no output depends on are dropped, so a rule may build something and then think better of it.
class Rewriter {
 public:
  /// Gives what replaces the node's first result, or an absent value to keep the node.
  using Rule = FunctionRef<Value(const Node&)>;

  explicit Rewriter(Graph& graph);
  Rewriter(const Rewriter&) = delete;

  /// New nodes are not shown to the rule. They take the layer of the node that it is looking at,
  /// unless it sets `graph.layer`.
  void sweep(Rule rule);

  /// Hands the readers of a result of the current node to another value of the same type.
  void replace(Value result, Value replacement);

  /// How many operands and graph outputs read a value now.
  int readers(Value value) const;

  /// The node that makes a value, if its op is one of these and the value has just one reader.
  /// Fusing such a node into its reader repeats no work.
  template <class... Ops>
  const Node* sole_producer(Value value) const {
    const Node* node = value.producer();
    return node != nullptr && is_any<Ops...>(node->op) && readers(value) == 1 ? node : nullptr;
  }

 private:
  void count_uses();
  void substitute(Values& values) const;
  /// Changes a count, and follows up the nodes that die or come to life by that.
  void add_readers(Value value, int count);

  Graph& graph_;
  UseCounts own_counts_;
  std::vector<int>& readers_;
  std::vector<int>& uses_;
  /// By value id, and empty until there is one.
  std::vector<Value> replacements_;
  struct Change {
    Value value;
    int readers;
  };
  SmallVector<Change, 16> pending_;
};

/// Whether any node's op is one of these, so that a pass can leave early.
template <class... Ops>
bool has_any(const Graph& graph) {
  return (graph.may_have(Ops::id) || ...) &&
         std::any_of(graph.nodes.begin(), graph.nodes.end(),
                     [](const Node* node) { return is_any<Ops...>(node->op); });
}

}  // namespace ulna

// Merges nodes that apply the same op to the same operands.

#include "base/hash_table.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

Hash key_of(const Node& node) {
  Hash key = node.op.hash();
  for (const Value input : node.inputs) {
    if (input && input.constant()) {
      key.add(input.constant().key());
    } else {
      key.add(input ? input.id() : -1);
    }
  }
  return key;
}

/// Finds the earlier node that does the same as a given one.
class Twins {
 public:
  explicit Twins(const Graph& graph) : first_readers_(graph.value_count()) {}

  /// The node itself if there is none.
  const Node& find(const Node& node) {
    // Twins share their first run-time operand. Most values have one reader, and cost no hashing.
    const auto operand = std::find_if(node.inputs.begin(), node.inputs.end(),
                                      [](Value input) { return input && !input.constant(); });
    if (operand != node.inputs.end()) {
      FirstReader& first = first_readers_[operand->id()];
      if (first.node == nullptr) {
        first.node = &node;
        return node;
      }
      if (!first.hashed) {
        first.hashed = true;
        by_key_[key_of(*first.node)] = first.node;
      }
    }
    const Node*& twin = by_key_[key_of(node)];
    twin = twin != nullptr ? twin : &node;
    return *twin;
  }

 private:
  struct FirstReader {
    const Node* node = nullptr;
    bool hashed = false;
  };

  std::vector<FirstReader> first_readers_;
  HashTable<const Node*> by_key_;
};

}  // namespace

void merge_common_subexpressions(Graph& graph) {
  Twins twins(graph);
  Rewriter rewriter(graph);
  rewriter.sweep([&](const Node& node) {
    const Node& twin = twins.find(node);
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      rewriter.replace(node.outputs[slot], twin.outputs[slot]);
    }
    return Value();
  });
}

}  // namespace ulna

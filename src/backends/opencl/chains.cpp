#include "backends/opencl/chains.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "backends/opencl/elementwise.hpp"
#include "ops/attention.hpp"
#include "ops/movement.hpp"
#include "ops/quantize.hpp"

namespace ulna::opencl {
namespace {

/// These keep a kernel's arguments within the 1 KiB that every device takes.
constexpr size_t most_followers = 8;
constexpr int most_operand_axes = 20;

/// Siblings share one tensor, which must stay within what kernels can index.
constexpr size_t most_siblings = 3;
constexpr int64_t largest_sibling = 1 << 26;

int operand_axes(const Node& node, Value flowing) {
  int axes = 0;
  for (const Value input : node.inputs) {
    if (input && input != flowing) {
      const bool is_broadcast = input.count() > 1 && input.count() < node.output().count();
      axes += 1 + (is_broadcast ? node.output().rank() : 0);
    }
  }
  return axes;
}

/// A convolution copies an input whose channels are not whole vectors anyway.
bool reads_through_strides(const Node& reader, Value value) {
  if (reader.op.as<op::Attention>()) {
    return true;
  }
  const auto* integer = reader.op.as<op::IntegerConv>();
  const auto* conv = integer != nullptr ? &integer->conv : reader.op.as<op::Conv>();
  return conv != nullptr && conv->groups == 1 && value == reader.input(0) && value.dim(-1) % 4 != 0;
}

bool can_have_siblings(const Chain& chain, const Values& outputs) {
  const Node& anchor = *chain.anchor;
  const auto is_reshape = [](const Node* node) { return node->op.as<op::Reshape>() != nullptr; };
  return anchor.op.as<op::MatMul>() && anchor.input(1).constant() && anchor.input(1).rank() == 2 &&
         (!anchor.input(2) || anchor.input(2).constant()) && anchor.output().count() % 8 == 0 &&
         anchor.output().count() <= largest_sibling &&
         std::all_of(chain.followers.begin(), chain.followers.end(), is_reshape) &&
         std::find(outputs.begin(), outputs.end(), chain.output()) == outputs.end();
}

std::vector<Chain> join_siblings(const std::vector<Chain>& chains, const Values& outputs) {
  std::vector<Chain> joined;
  std::unordered_map<Hash, size_t, Hash::Bucket> eldest;
  for (const Chain& chain : chains) {
    if (can_have_siblings(chain, outputs)) {
      const Node& anchor = *chain.anchor;
      const Hash kind = anchor.op.hash()
                            .add(anchor.input(0).id())
                            .add(anchor.input(1).type())
                            .add(!anchor.input(2));
      const auto [found, is_first] = eldest.emplace(kind, joined.size());
      if (!is_first && joined[found->second].siblings.size() < most_siblings) {
        joined[found->second].siblings.push_back(chain);
        continue;
      }
    }
    joined.push_back(chain);
  }
  return joined;
}

class ChainFinder {
 public:
  explicit ChainFinder(const Subgraph& subgraph) : subgraph_(subgraph) {
    for (const Node* node : subgraph.nodes) {
      for (const Value input : node->inputs) {
        if (input && subgraph.readers[input.id()] == 1) {
          sole_readers_[input.id()] = node;
        }
      }
    }
  }

  std::vector<Chain> run() {
    // A chain runs where its last node stood, by when all its operands are there.
    std::unordered_map<const Node*, Chain> by_last_node;
    std::vector<Chain> chains;
    for (const Node* node : subgraph_.nodes) {
      if (!taken_.contains(node) && !is_done_by_its_reader(*node)) {
        const Chain chain = chain_from(*node);
        by_last_node.emplace(chain.output().producer(), chain);
      }
      if (const auto found = by_last_node.find(node); found != by_last_node.end()) {
        chains.push_back(found->second);
      }
    }
    return chains;
  }

 private:
  const Node* sole_reader(Value value) const {
    const auto found = sole_readers_.find(value.id());
    return found == sole_readers_.end() || taken_.contains(found->second) ? nullptr : found->second;
  }

  bool is_done_by_its_reader(const Node& node) const {
    const Node* reader = node.op.as<op::StridedCopy>() ? sole_reader(node.output()) : nullptr;
    return reader != nullptr && reads_through_strides(*reader, node.output());
  }

  Chain chain_from(const Node& anchor) {
    Chain chain{&anchor};
    if (anchor.op.as<op::Reshape>()) {
      return chain;  // Alone, it needs no kernel.
    }
    if (const Node* reader =
            anchor.op.as<op::Attention>() ? sole_reader(anchor.output()) : nullptr) {
      const auto* copy = reader->op.as<op::StridedCopy>();
      if (copy != nullptr && copy->is_transpose(anchor.output().shape())) {
        chain.transpose = reader;
        taken_.insert(reader);
      }
    }
    int axes = is_elementwise(anchor) ? operand_axes(anchor, {}) : 0;
    while (chain.followers.size() < most_followers) {
      const Value value = chain.output();
      const Node* next = sole_reader(value);
      if (next == nullptr || !is_elementwise(*next) || next->output().count() != value.count() ||
          (next->op.as<op::Table>() && next->input(0) != value)) {
        break;
      }
      axes += operand_axes(*next, value);
      if (axes > most_operand_axes) {
        break;
      }
      chain.followers.push_back(next);
      taken_.insert(next);
    }
    return chain;
  }

  const Subgraph& subgraph_;
  std::unordered_map<int, const Node*> sole_readers_;
  std::unordered_set<const Node*> taken_;
};

}  // namespace

std::vector<Chain> find_chains(const Subgraph& subgraph, const Values& outputs) {
  return join_siblings(ChainFinder(subgraph).run(), outputs);
}

}  // namespace ulna::opencl

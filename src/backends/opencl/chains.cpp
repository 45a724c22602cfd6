#include "backends/opencl/chains.hpp"

#include <algorithm>
#include <unordered_map>

#include "backends/common/neighbours.hpp"
#include "backends/opencl/absorbing.hpp"
#include "backends/opencl/elementwise.hpp"
#include "ops/attention.hpp"
#include "ops/movement.hpp"
#include "ops/quantize.hpp"

namespace ulna::opencl {
namespace {

/// These keep a kernel's arguments within the 1 KiB that every device takes.
constexpr size_t most_followers = 8;
constexpr int most_operand_axes = 20;

/// Shorter rows would be stored in pieces of less than a GPU's 32-byte sectors.
constexpr int64_t shortest_moved_row = 16;

/// Siblings share one tensor, which must stay within what kernels can index. Each starts at a
/// multiple of the widest load, which is eight halves.
constexpr int64_t sibling_alignment = 8;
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
  return !chain.is_compact && anchor.op.as<op::MatMul>() && anchor.input(1).constant() &&
         anchor.input(1).rank() == 2 && (!anchor.input(2) || anchor.input(2).constant()) &&
         anchor.output().count() % sibling_alignment == 0 &&
         anchor.output().count() <= largest_sibling && chain.only_reshapes() &&
         std::find(outputs.begin(), outputs.end(), chain.output()) == outputs.end();
}

std::vector<Chain> join_siblings(const std::vector<Chain>& chains, const Values& outputs) {
  std::vector<Chain> joined;
  std::unordered_map<Hash, size_t, Hash::Bucket> eldest;
  for (const Chain& chain : chains) {
    if (can_have_siblings(chain, outputs)) {
      const Node& anchor = *chain.anchor;
      const Hash kind = anchor.op.hash().add(anchor.input(0).id()).add(anchor.input(1).type());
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

/// Whether it is a Reshape of a StridedCopy's result that only puts axes of size 1 in front.
bool prepends_unit_axes(const Node& node, const Neighbours& neighbours) {
  const Value x = node.input(0);
  if (!node.op.as<op::Reshape>() || !neighbours.is_free(x.producer()) ||
      !produced_by<op::StridedCopy>(x) || neighbours.sole_reader(x) != &node) {
    return false;
  }
  const Shape& y = node.output().shape();
  return y.rank() >= x.rank() && subrange(y, y.rank() - x.rank(), y.rank()) == x.shape();
}

bool is_done_by_its_reader(const Node& node, const Neighbours& neighbours) {
  const bool is_view = node.op.as<op::StridedCopy>() || prepends_unit_axes(node, neighbours);
  const Node* reader = is_view ? neighbours.sole_reader(node.output()) : nullptr;
  return reader != nullptr &&
         (reads_through_strides(*reader, node.output()) ||
          (prepends_unit_axes(*reader, neighbours) && is_done_by_its_reader(*reader, neighbours)));
}

/// Whether it is a transpose that an epilogue can do, by storing each vector somewhere else.
bool moves_whole_rows(const Node& node) {
  const auto* copy = node.op.as<op::StridedCopy>();
  const Value x = node.input(0);
  return copy != nullptr && x.rank() > 0 && copy->is_transpose(x.shape()) &&
         last(copy->axes) == x.rank() - 1 && x.dim(-1) % 4 == 0 && x.dim(-1) >= shortest_moved_row;
}

Chain take_chain(const Node& anchor, Neighbours& neighbours) {
  Chain chain{&anchor};
  if (anchor.op.as<op::Reshape>()) {
    return chain;  // Alone, it needs no kernel.
  }
  if (anchor.op.id() == OpId::append) {
    return chain;  // It writes only some of its result.
  }
  if (anchor.outputs.size() > 1) {
    return chain;  // An epilogue has one result.
  }
  chain.transpose =
      anchor.op.as<op::Attention>() ? neighbours.sole_transpose(anchor.output()) : nullptr;
  if (chain.transpose != nullptr) {
    neighbours.take({chain.transpose});
  }
  size_t length = 0;
  int axes = is_elementwise(anchor) ? operand_axes(anchor, {}) : 0;
  const Neighbours::Nodes followers =
      neighbours.chain_after(chain.anchor_output(), [&](const Node& next, Value flowing) {
        const bool moves = moves_whole_rows(next) && !is_done_by_its_reader(next, neighbours);
        axes += moves ? flowing.rank() : operand_axes(next, flowing);
        return ++length <= most_followers && axes <= most_operand_axes &&
               (moves || is_elementwise(next)) && next.output().count() == flowing.count() &&
               (!next.op.as<op::Table>() || next.input(0) == flowing);
      });
  chain.followers.assign(followers.begin(), followers.end());
  neighbours.take(chain.followers);
  return chain;
}

}  // namespace

bool Chain::has_absorbed(const Node* node) const { return std::ranges::count(absorbed, node) > 0; }

bool Chain::only_reshapes() const {
  return std::ranges::all_of(
      followers, [](const Node* node) { return node->op.as<op::Reshape>() != nullptr; });
}

std::vector<Chain> find_chains(const Subgraph& subgraph, const Values& outputs) {
  Neighbours neighbours(subgraph);
  // These come first, or earlier chains would take their nodes as followers.
  std::unordered_map<const Node*, std::vector<const Node*>> absorbed;
  for (const Node* node : subgraph.nodes) {
    if (node->op.as<op::BoundedAttention>()) {
      neighbours.take(absorbed[node] = absorbed_by_attention(*node, subgraph, outputs, neighbours));
    }
  }
  // A chain runs where its last node stood, by when all its operands are there.
  std::unordered_map<const Node*, Chain> by_last_node;
  std::vector<Chain> chains;
  for (const Node* node : subgraph.nodes) {
    if (neighbours.is_free(node) && !is_done_by_its_reader(*node, neighbours)) {
      Chain chain = take_chain(*node, neighbours);
      chain.absorbed = absorbed[node];
      by_last_node.emplace(chain.output().producer(), chain);
    }
    if (const auto found = by_last_node.find(node); found != by_last_node.end()) {
      chains.push_back(found->second);
    }
  }
  fuse_compact_chains(chains, subgraph);
  return join_siblings(chains, outputs);
}

}  // namespace ulna::opencl

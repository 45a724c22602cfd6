#include "backends/opencl/absorbing.hpp"

#include <algorithm>
#include <unordered_map>

#include "backends/opencl/compact_matrix.hpp"
#include "backends/opencl/prologue.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"
#include "ops/matmul.hpp"
#include "ops/normalize.hpp"

namespace ulna::opencl {
namespace {

/// The most operands that a prologue goes through. A node counts once for each path to it.
constexpr int most_prologue_terms = 96;

/// More of either would let a kernel's arguments outgrow the 1 KiB that every device takes.
constexpr int most_prologue_tensors = 12;
constexpr size_t most_partner_followers = 2;

/// Finds the nodes whose results only lead to some operands of one kernel.
class PrologueSearch {
 public:
  PrologueSearch(std::span<const int> readers, const Neighbours& neighbours)
      : readers_(readers), neighbours_(neighbours) {}

  /// None if they are too many.
  std::vector<const Node*> run(const Values& operands) {
    for (const Value operand : operands) {
      read(operand);
    }
    const auto tensors = std::ssize(reads_) - std::ssize(nodes_);
    const bool fits = tensors <= most_prologue_tensors &&
                      std::ranges::all_of(operands, [&](Value x) { return count_terms(x); });
    return fits ? nodes_ : std::vector<const Node*>();
  }

 private:
  void read(Value value) {
    const Node* node = value.producer();
    if (++reads_[value.id()] == readers_[value.id()] && neighbours_.is_free(node) &&
        Prologue::takes(*node) && nodes_.size() < most_prologue_terms) {
      nodes_.push_back(node);
      for (const Value input : node->inputs) {
        read(input);
      }
    }
  }

  bool count_terms(Value value) {
    const Node* node = value.producer();
    return ++terms_ <= most_prologue_terms &&
           (std::ranges::count(nodes_, node) == 0 ||
            std::ranges::all_of(node->inputs, [&](Value x) { return count_terms(x); }));
  }

  std::span<const int> readers_;
  const Neighbours& neighbours_;
  /// By value id.
  std::unordered_map<int, int> reads_;
  std::vector<const Node*> nodes_;
  int terms_ = 0;
};

bool has_few_rows(const Node& matmul) {
  return matmul.output().count() / matmul.output().dim(-1) <= most_matvec_rows;
}

/// Widening costs a product of many rows a launch. That is worth it for weights in blocks, which
/// would grow several times over, and where products of one row will follow and share the weights.
bool reads_compact_weights(const Node& node, bool grows_caches) {
  const std::optional<CompactMatrix> matrix = CompactMatrix::of(node);
  if (!matrix || !node.op.as<op::MatMul>()) {
    return matrix && matrix->is_narrow();
  }
  return grows_caches || is_stored_in_blocks(node.input(1).constant()) ||
         (matrix->is_narrow() && has_few_rows(node));
}

bool is_matvec(const Chain& chain) {
  return chain.is_compact && chain.anchor->op.as<op::MatMul>() && has_few_rows(*chain.anchor);
}

bool is_plain_rms_normalization(const Chain& chain) {
  const Node& node = *chain.anchor;
  const auto* normalize = node.op.as<op::Normalize>();
  return normalize != nullptr && !normalize->centred && chain.followers.empty() &&
         normalize->axis == node.output().rank() - 1 && !node.input(2) &&
         (!node.input(1) || node.input(1).constant());
}

bool keeps_order(const Chain& chain) {
  return std::ranges::none_of(
      chain.followers, [](const Node* node) { return node->op.as<op::StridedCopy>() != nullptr; });
}

bool can_be_partners(const Chain& chain, const Chain& other) {
  const auto left = CompactMatrix::of(*chain.anchor);
  const auto right = CompactMatrix::of(*other.anchor);
  return is_matvec(other) && other.partner.empty() &&
         other.anchor->input(0) == chain.anchor->input(0) && keeps_order(chain) &&
         keeps_order(other) && other.followers.size() <= most_partner_followers && left && right &&
         left->is_like(*right);
}

}  // namespace

bool appends_in_place(const Node& append, std::span<const int> readers, const Values& outputs) {
  const Value x = append.input(op::Append::cache_slot);
  return x.producer() == nullptr && !x.constant() && readers[x.id()] == 1 &&
         x.type() == append.output().type() && append.input(op::Append::held_slot) &&
         append.input(op::Append::end_slot) && std::ranges::count(outputs, append.output()) > 0;
}

std::vector<const Node*> absorbed_by_attention(const Node& attention, const Subgraph& subgraph,
                                               const Values& outputs,
                                               const Neighbours& neighbours) {
  std::vector<const Node*> nodes;
  std::vector<const Node*> appends;
  for (Value cache : {attention.input(1), attention.input(2)}) {
    const Node* cast = neighbours.private_producer(cache);
    if (cast != nullptr && cast->op.id() == OpId::cast &&
        cast->input(0).dtype() == DataType::float16) {
      nodes.push_back(cast);
      cache = cast->input(0);
    }
    // Its other reader is whatever it leaves the part for.
    const Node* append = cache.producer();
    if (neighbours.is_free(append) && append->op.as<op::Append>() &&
        append->op.as<op::Append>()->axis == 2 &&
        append->input(op::Append::rows_slot).dim(2) == 1 && subgraph.readers[cache.id()] == 2 &&
        appends_in_place(*append, subgraph.readers, outputs)) {
      appends.push_back(append);
    }
  }
  if (attention.input(0).dim(2) != 1) {
    return nodes;
  }
  Values operands{attention.input(0)};
  if (appends.size() == 2 && appends[0]->output().dim(2) == appends[1]->output().dim(2) &&
      std::equal(appends[0]->inputs.begin() + op::Append::starts_slot, appends[0]->inputs.end(),
                 appends[1]->inputs.begin() + op::Append::starts_slot)) {
    for (const Node* append : appends) {
      nodes.push_back(append);
      operands.push_back(append->input(op::Append::rows_slot));
    }
  }
  for (const Node* node : PrologueSearch(subgraph.readers, neighbours).run(operands)) {
    nodes.push_back(node);
  }
  return nodes;
}

void fuse_compact_chains(std::vector<Chain>& chains, const Subgraph& subgraph) {
  const bool grows_caches = std::ranges::any_of(subgraph.nodes, [](const Node* node) {
    return node->op.as<op::Append>() && node->input(op::Append::held_slot);
  });
  // By value id.
  std::unordered_map<int, Chain*> makers;
  std::unordered_map<int, int> matvec_readers;
  for (Chain& chain : chains) {
    chain.is_compact = reads_compact_weights(*chain.anchor, grows_caches);
    makers[chain.output().id()] = &chain;
    if (is_matvec(chain)) {
      ++matvec_readers[chain.anchor->input(0).id()];
    }
  }
  std::vector<bool> is_gone(chains.size());
  for (Chain& chain : chains) {
    if (!is_matvec(chain)) {
      continue;
    }
    const int x = chain.anchor->input(0).id();
    if (Chain* maker = makers[x]; maker != nullptr && is_plain_rms_normalization(*maker) &&
                                  matvec_readers[x] == subgraph.readers[x]) {
      chain.absorbed = {maker->anchor};
      is_gone[maker - chains.data()] = true;
    }
    for (const Node* follower : chain.followers) {
      for (const Value input : follower->inputs) {
        const Chain* other = makers[input.id()];
        if (other != nullptr && chain.partner.empty() && subgraph.readers[input.id()] == 1 &&
            can_be_partners(chain, *other)) {
          chain.partner = {*other};
          is_gone[other - chains.data()] = true;
        }
      }
    }
  }
  std::vector<Chain> kept;
  for (size_t i = 0; i < chains.size(); ++i) {
    if (!is_gone[i]) {
      kept.push_back(std::move(chains[i]));
    }
  }
  chains = std::move(kept);
}

}  // namespace ulna::opencl

#include "backends/cpu/attention/operands.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::cpu {

AttentionOperands::AttentionOperands(const Node& node, const Neighbours& neighbours,
                                     const Target& target, Fused& fused)
    : groups(count_between(node.input(1).shape(), 0, 2)),
      heads_per_group(node.input(0).dim(1) / node.input(1).dim(1)),
      queries(node.input(0).dim(2)),
      most_keys(std::min(node.input(1).dim(2), node.input(2).dim(2))),
      depth(node.input(1).dim(3)),
      width(node.input(2).dim(3)),
      q(read_matrices(node.input(0), 2, Contiguous::rows, neighbours, fused)),
      k(read_matrices(node.input(1), 2, Contiguous::rows_or_columns, neighbours, fused)),
      v(read_matrices(node.input(2), 2, Contiguous::rows_or_columns, neighbours, fused)),
      y(write_matrices(node.output(), neighbours, fused)),
      weigh_(target.kernels<AttentionKernels>().weigh),
      op_(*op::as_bounded_attention(node.op)),
      heads_(subrange(node.input(0).shape(), 0, 2)),
      key_heads_(subrange(node.input(1).shape(), 0, 2)),
      bias_(read_mask(node.input(op::Attention::bias_slot), fused)),
      visible_(read_mask(node.input(op::Attention::visible_slot), fused)) {
  if (const Value lengths = node.input(op::BoundedAttention::lengths_slot)) {
    lengths_slot_ = add_input(fused.inputs, lengths);
    groups_per_length_ = groups / lengths.count();
  }
  if (const Value sinks = node.input(op::BoundedAttention::sinks_slot)) {
    sinks_slot_ = add_input(fused.inputs, sinks);
  }
}

std::optional<Matrices> AttentionOperands::read_mask(Value mask, Fused& fused) {
  if (!mask) {
    return std::nullopt;
  }
  const int64_t columns = mask.rank() == 0 ? 1 : mask.dim(-1);
  most_keys = std::min(most_keys, columns);
  return Matrices{add_input(fused.inputs, mask), 0,
                  broadcast_strides(mask.shape(), concatenate(heads_, {queries, columns}))};
}

int64_t AttentionOperands::length_of(const Invocation& call, int64_t group) const {
  return lengths_slot_ < 0
             ? most_keys
             : op::checked_length(call.input<int64_t>(lengths_slot_)[group / groups_per_length_],
                                  most_keys);
}

Range AttentionOperands::keys_of(const Row& row, int64_t length) const {
  const auto [begin, end] = op_.keys_of(row.query, queries, length);
  return {begin, end};
}

Weighing AttentionOperands::weigh(const Invocation& call, const Row& row, int64_t length,
                                  Range part, bool counts_sink, float* products) const {
  const Range reach = keys_of(row, length);
  const Range seen{std::clamp(reach.begin, part.begin, part.end),
                   std::clamp(reach.end, part.begin, part.end)};
  ScoreTerms terms{op_.attention.scale, op_.attention.fill, op_.cap};
  if (bias_) {
    terms.bias = call.input<float>(bias_->slot) + offset_of(*bias_, row) + seen.begin;
  }
  if (visible_) {
    terms.visible = call.input<uint8_t>(visible_->slot) + offset_of(*visible_, row) + seen.begin;
  }
  if (sinks_slot_ >= 0 && counts_sink) {
    terms.sink = call.input<float>(sinks_slot_)[row.head % heads_[1]];
  }
  float* weights = products + (seen.begin - part.begin);
  const Weighing weighing = weigh_(weights, seen.size(), terms);
  const bool is_zeroed =
      op_.attention.zeroed == op::ZeroedRows::undefined && std::isnan(weighing.total);
  std::fill(products, weights, 0.0F);
  std::fill(is_zeroed ? weights : weights + seen.size(), products + part.size(), 0.0F);
  return weighing;
}

float AttentionOperands::factor_for(float total) const {
  if (total == 0) {
    return op_.attention.zeroed == op::ZeroedRows::none ? NAN : 0;
  }
  return std::isnan(total) && op_.attention.zeroed == op::ZeroedRows::undefined ? 0 : 1 / total;
}

std::optional<Fused> fuse_attention(const Node& node, const Neighbours& neighbours,
                                    const Target& target) {
  if (!op::as_bounded_attention(node.op) || node.output().dtype() != DataType::float32) {
    return std::nullopt;
  }
  for (const size_t slot : {op::Attention::bias_slot, op::Attention::visible_slot}) {
    const Value mask = node.input(slot);
    if (mask && (mask.rank() == 0 || mask.dim(-1) == 1) && node.input(1).dim(2) > 1) {
      return std::nullopt;
    }
  }
  Fused fused{.nodes = {&node}};
  const AttentionOperands operands(node, neighbours, target, fused);
  fused.workload = make_direct_attention(operands, target);
  if (!fused.workload) {
    fused.workload = make_packed_attention(operands, target);
  }
  return fused;
}

}  // namespace ulna::cpu

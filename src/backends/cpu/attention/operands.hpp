#pragma once

#include <optional>

#include "backends/cpu/kernels/attention.hpp"
#include "backends/cpu/matrices.hpp"
#include "backends/cpu/parallel.hpp"
#include "ops/attention.hpp"

// Attention (ops/attention.hpp) is one workload, so that the matrix of scores never exists. It
// would be the largest tensor of a transformer, and would go to memory and back three times. The
// transposes round the op become strides of its operands and result.
//
// A group is one key head of one item of the batch, with the query heads that share it. Its rows
// are those heads' queries. All of them are served by one reading of its keys and values.

namespace ulna::cpu {

/// Where attention's operands lie, and what is done to a row's scores.
class AttentionOperands {
 public:
  AttentionOperands(const Node& node, const Neighbours& neighbours, const Target& target,
                    Fused& fused);

  /// One query of one head.
  struct Row {
    /// Counted over the batch too.
    int64_t head;
    int64_t query;
  };

  /// How many of a group's keys exist.
  int64_t length_of(const Invocation& call, int64_t group) const;
  Range keys_of(const Row& row, int64_t length) const;

  const float* keys(const Invocation& call, int64_t group) const {
    return call.input<float>(k.slot) + k.offset_of(group, key_heads_);
  }
  const float* values(const Invocation& call, int64_t group) const {
    return call.input<float>(v.slot) + v.offset_of(group, key_heads_);
  }
  const float* query(const Invocation& call, const Row& row) const {
    return call.input<float>(q.slot) + offset_of(q, row);
  }
  float* result(const Invocation& call, const Row& row) const {
    return call.output<float>() + offset_of(y, row);
  }

  /// Turns a row's products with some keys into weights, which are 0 for those that it does not
  /// see. `products` is at the first of those keys, and has a vector's room after the last. Of the
  /// parts of a row, one must count its sink.
  Weighing weigh(const Invocation& call, const Row& row, int64_t length, Range part,
                 bool counts_sink, float* products) const;

  /// What a row's results are multiplied by, given the total of its weights.
  float factor_for(float total) const;

  int64_t groups;
  int64_t heads_per_group;
  int64_t queries;
  /// The most keys that a run can have.
  int64_t most_keys;
  /// Of a key, and of a value.
  int64_t depth;
  int64_t width;
  Matrices q;
  Matrices k;
  Matrices v;
  Matrices y;

 private:
  int64_t offset_of(const Matrices& matrices, const Row& row) const {
    return matrices.offset_of(row.head, heads_) + row.query * matrices.row_stride();
  }
  std::optional<Matrices> read_mask(Value mask, Fused& fused);

  decltype(AttentionKernels::weigh) weigh_;
  op::BoundedAttention op_;
  /// [batch, heads]
  Shape heads_;
  Shape key_heads_;
  std::optional<Matrices> bias_;
  std::optional<Matrices> visible_;
  /// Negative for an operand that is absent.
  int lengths_slot_ = -1;
  int sinks_slot_ = -1;
  int64_t groups_per_length_ = 1;
};

/// For many rows, which share the cost of packing the keys and values for a GEMM.
WorkloadPtr make_packed_attention(const AttentionOperands& operands, const Target& target);

/// For a few, as when a token is generated. Null unless that is so, and keys and values are rows.
WorkloadPtr make_direct_attention(const AttentionOperands& operands, const Target& target);

}  // namespace ulna::cpu

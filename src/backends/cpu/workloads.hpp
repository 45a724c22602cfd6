#pragma once

#include "backends/cpu/target.hpp"

// Workloads for single nodes. A factory gives null for a form or type that it has no kernel for,
// and is never given an empty tensor, but for the cache that an Append starts from.

namespace ulna::cpu {

/// What the factory for the node's op makes. Null if there is none.
WorkloadPtr make_workload(const Node& node, const Target& target);

WorkloadPtr make_float_unary(const Node& node, const Target& target);
WorkloadPtr make_float_binary(const Node& node, const Target& target);

WorkloadPtr make_cast(const Node& node, const Target& target);
WorkloadPtr make_select(const Node& node, const Target& target);
WorkloadPtr make_mask_unary(const Node& node, const Target& target);
WorkloadPtr make_mask_or_index_binary(const Node& node, const Target& target);
WorkloadPtr make_quantize(const Node& node, const Target& target);
WorkloadPtr make_dequantize(const Node& node, const Target& target);
WorkloadPtr make_table(const Node& node, const Target& target);
WorkloadPtr make_integer_add(const Node& node, const Target& target);
WorkloadPtr make_integer_multiply(const Node& node, const Target& target);

WorkloadPtr make_integer_matmul(const Node& node, const Target& target);
WorkloadPtr make_linear_attention(const Node& node, const Target& target);
WorkloadPtr make_roi_align(const Node& node, const Target& target);
WorkloadPtr make_append(const Node& node, const Target& target);
WorkloadPtr make_scatter(const Node& node, const Target& target);

WorkloadPtr make_top_k(const Node& node, const Target& target);
WorkloadPtr make_integer_arg_reduce(const Node& node, const Target& target);
WorkloadPtr make_suppression(const Node& node, const Target& target);
WorkloadPtr make_nonzero(const Node& node, const Target& target);
WorkloadPtr make_unique_rows(const Node& node, const Target& target);
WorkloadPtr make_random(const Node& node, const Target& target);
WorkloadPtr make_scan(const Node& node, const Target& target);

WorkloadPtr make_view(const Node& node, const Target& target);
WorkloadPtr make_strided_copy(const Node& node, const Target& target);
WorkloadPtr make_pad(const Node& node, const Target& target);
WorkloadPtr make_gather(const Node& node, const Target& target);
WorkloadPtr make_gather_nd(const Node& node, const Target& target);

WorkloadPtr make_reduce(const Node& node, const Target& target);
WorkloadPtr make_integer_reduce(const Node& node, const Target& target);
WorkloadPtr make_dynamic_encoding(const Node& node, const Target& target);
WorkloadPtr make_arg_reduce(const Node& node, const Target& target);
WorkloadPtr make_softmax(const Node& node, const Target& target);
WorkloadPtr make_integer_softmax(const Node& node, const Target& target);
WorkloadPtr make_normalize(const Node& node, const Target& target);

WorkloadPtr make_pool(const Node& node, const Target& target);
WorkloadPtr make_integer_pool(const Node& node, const Target& target);
WorkloadPtr make_resize(const Node& node, const Target& target);
WorkloadPtr make_integer_resize(const Node& node, const Target& target);

}  // namespace ulna::cpu

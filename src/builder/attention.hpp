#pragma once

#include "ir/graph.hpp"

namespace ulna {

/// Gives each query head its own copy of the key head that it shares. x is [B, G, S, D].
Value repeat_heads(Value x, int64_t heads);

/// The softmax along the last axis, but zeros for a query whose scores are all minus infinity.
Value attention_weights(Value scores);

/// What a BoundedAttention node computes, from Attention and other common ops.
Value spelt_out_attention(const Node& node);

/// The same for an Append with no spare capacity. Absent if that would take a scatter.
Value spelt_out_append(const Node& node);

}  // namespace ulna

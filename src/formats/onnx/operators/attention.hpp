#pragma once

#include "ir/graph.hpp"

namespace ulna::onnx {

/// 1 / sqrt(the size of a head)
float default_scale(Value q);

/// [B, L, heads * D] to [B, heads, L, D], and back.
Value split_heads(Value x, int64_t heads);
Value join_heads(Value x);

/// [queries, keys] of bool: whether a key is no later than a query, which comes after `past` keys.
Value causal_mask(Graph& graph, int64_t queries, int64_t keys, int64_t past);

/// [B, 1, 1, keys] of bool: whether a key is among the first lengths[b].
Value length_mask(Value lengths, int64_t keys);

/// Rotates the first `2 * half` elements of each head of x [B, H, L, D] in pairs.
Value rotate(Value x, Value cos, Value sin, int64_t half, bool interleaved);

}  // namespace ulna::onnx

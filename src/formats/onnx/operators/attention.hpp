#pragma once

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// The operands of op::Attention that change its scores. Either may be absent.
struct Masks {
  Value bias{};
  Value visible{};

  /// Hides more keys. The bias of a hidden key becomes 0, so that it cannot bring the key back.
  void keep_only(Value kept);
};

/// `names` says which inputs those are, for the message.
void refuse_inputs_from(const Call& call, size_t first, std::string_view names);

/// The attribute `scale`, or 1 / sqrt(the size of a head) if that is absent or 0.
float nonzero_scale(const BoundNode& node, Value q);

/// [B, L, heads * D] to [B, heads, L, D], and back.
Value split_heads(Value x, int64_t heads);
Value join_heads(Value x);

/// [..., queries, keys] of bool: whether a key is no later than a query. The queries come after
/// `past` keys: an int64 scalar, or [B, 1, 1, 1].
Value causal_mask(int64_t queries, int64_t keys, Value past);

/// [B, 1, 1, keys] of bool: whether a key is among the first lengths[b].
Value length_mask(Value lengths, int64_t keys);

/// Rotates the first elements of each head in pairs: (a, b) becomes (a, b) * cos + (b, a) * (-sin,
/// sin).
struct Rotation {
  /// The angles are [B or 1, 1, L, pairs]. A pair is two neighbours, or lies in the two halves.
  static Rotation by(Value cos, Value sin, bool interleaved);
  /// `positions` is [B or 1, L], and each table has a row of angles for each position.
  static Rotation at(Value positions, Value cos, Value sin, bool interleaved);

  /// x is [B, H, L, D].
  Value operator()(Value x) const;

  Value cosines;
  Value signed_sines;
  bool interleaved;
};

}  // namespace ulna::onnx

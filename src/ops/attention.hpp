#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "ops/op.hpp"

namespace ulna::op {

/// Which rows of attention weigh every key by 0, where a plain softmax would give NaN.
enum class ZeroedRows {
  none,
  empty,      ///< Those whose scores are all -infinity.
  undefined,  ///< Those, and any with a score that is NaN or +infinity.
};
std::string_view to_string(ZeroedRows value);

/// y = softmax((visible ? scale * q @ transpose(k) : fill) + bias) @ v
///
/// A key that is not visible has no say in the weights, whatever it holds. Its value is still
/// multiplied by its weight, as in the products that a model writes out.
/// Operands: q [B, H, L, D], k [B, G, S, D], v [B, G, S, E], and optionally bias, of the same float
/// type, and visible (bool), which broadcast to [B, H, L, S]. Query head h uses key head
/// h / (H / G).
struct Attention {
  static constexpr std::string_view name = "Attention";
  static constexpr OpId id = OpId::attention;
  static constexpr size_t bias_slot = 3;
  static constexpr size_t visible_slot = 4;

  float scale = 1;
  float fill = -std::numeric_limits<float>::infinity();
  ZeroedRows zeroed = ZeroedRows::empty;

  void attributes(Attributes& visit) const {
    visit("scale", scale);
    visit("fill", fill);
    visit("zeroed", zeroed);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// Attention in which numbers, and not masks, say which keys a query sees. So a kernel need not
/// visit the others, and a cache can have spare capacity. It is short for masks and common ops.
///
/// Only the first lengths[b] keys exist. Nothing is read past them, so the keys, the values and the
/// masks' last axes may have any sizes that hold them. A key that exists but is out of a query's
/// reach has no say in its weights, though its value may be multiplied by 0.
/// Operands: those of Attention, and optionally lengths (int64: a scalar, or [B]) and sinks ([H]).
/// A head's sink is one more score in each row, which takes weight and has no value.
struct BoundedAttention {
  static constexpr std::string_view name = "BoundedAttention";
  static constexpr OpId id = OpId::bounded_attention;
  static constexpr size_t lengths_slot = 5;
  static constexpr size_t sinks_slot = 6;

  Attention attention;
  /// Whether a query sees no key after its own. The queries are those of the last L keys, or of the
  /// first ones if there are fewer.
  bool is_causal = false;
  /// For causal attention: how many keys a query sees, its own included. Negative for all.
  int64_t window = -1;
  /// Unless it is 0, scale * q @ transpose(k) becomes cap * tanh(that / cap).
  float cap = 0;

  /// The first key that a query sees, and the one after its last.
  std::pair<int64_t, int64_t> keys_of(int64_t query, int64_t queries, int64_t length) const {
    const int64_t after = std::max<int64_t>(length - queries, 0) + query + 1;
    const int64_t end = is_causal ? std::min(after, length) : length;
    return {is_causal && window >= 0 ? std::clamp<int64_t>(after - window, 0, end) : 0, end};
  }

  void attributes(Attributes& visit) const {
    visit("attention", attention);
    visit("is_causal", is_causal);
    visit("window", window);
    visit("cap", cap);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

/// Either of the two, as the more general.
std::optional<BoundedAttention> as_bounded_attention(const Op& op);

/// Refuses a length past the keys that there are.
int64_t checked_length(int64_t length, int64_t keys);

}  // namespace ulna::op

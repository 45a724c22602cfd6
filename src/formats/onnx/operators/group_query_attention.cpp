// The attention of ONNX Runtime's language model builder, with its cache and rotary embedding.

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "formats/onnx/operators/attention.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"

namespace ulna::onnx {
namespace {

namespace grouped_input {
enum : size_t { past_key = 3, last_keys = 5, total, cos, sin, positions, bias, sinks, count };
}  // namespace grouped_input

/// The heads of the queries and then those of the keys, which are rotated as one, and the values.
std::pair<Value, Value> grouped_heads(const Call& call, int64_t heads) {
  const int64_t groups = call.node.integer("kv_num_heads");
  require(groups > 0 && groups <= heads && heads <= call.input(0).dim(-1),
          "num_heads = {} and kv_num_heads = {} do not fit {}", heads, groups,
          call.input(0).type());
  if (!call.input(1)) {
    const Value all = split_heads(call.input(0), heads + 2 * groups);
    return {slice(all, 1, 0, heads + groups), slice(all, 1, heads + groups, groups)};
  }
  const Value q = split_heads(call.input(0), heads);
  return {concat({q, split_heads(call.input(1), groups)}, 1), split_heads(call.input(2), groups)};
}

/// Where the new tokens lie in each row of the batch, which is the same for all layers.
struct Places {
  Value starts;
  /// With the new tokens.
  Value lengths;
  std::optional<Rotation> rotation{};
};

Places places_of(const Call& call, int64_t batch, int64_t fresh, bool is_prompt) {
  namespace slot = grouped_input;
  const Value last_keys = call.input(slot::last_keys);
  require(last_keys.count() == batch, "seqlens_k has {} entries for a batch of {}",
          last_keys.count(), batch);
  const bool rotates = call.node.flag("do_rotary");
  const bool interleaved = call.node.flag("rotary_interleaved");
  Hash key = Hash().add("places").add(Dims{fresh, is_prompt, rotates, interleaved});
  for (const size_t input : {slot::last_keys, slot::cos, slot::sin, slot::positions}) {
    key.add(call.input(input) ? call.input(input).id() : -1);
  }
  const Values built = call.lowering.shared(key, [&]() -> Values {
    const Value lengths = cast(reshape(last_keys, {batch}), DataType::int64) + 1;
    // A prompt starts from an empty cache, and its shorter rows are padded at their ends.
    const Value starts =
        is_prompt ? scalar(call.graph(), DataType::int64, 0) : lengths - static_cast<double>(fresh);
    if (!rotates) {
      return {starts, lengths};
    }
    const Value given = call.input(slot::positions);
    const Value positions =
        given ? given : reshape(starts, {-1, 1}) + iota(call.graph(), DataType::int64, fresh);
    const Rotation rotation =
        Rotation::at(positions, call.input(slot::cos), call.input(slot::sin), interleaved);
    return {starts, lengths, rotation.cosines, rotation.signed_sines};
  });
  return {built[0], built[1],
          rotates ? std::optional(Rotation{built[2], built[3], interleaved}) : std::nullopt};
}

/// A smooth softmax is one whose sinks are 0.
Value sinks_of(const Call& call, Value q) {
  if (const Value sinks = call.input(grouped_input::sinks)) {
    return cast(sinks, q.dtype());
  }
  return call.node.integer("smooth_softmax", -1) == 1
             ? full(call.graph(), {q.dtype(), {q.dim(1)}}, 0)
             : Value();
}

/// No length is asked for but the total, so one plan serves whatever the rows of a batch hold.
Value lower_group_query_attention(const Call& call) {
  refuse_inputs_from(call, grouped_input::count, "after head_sink");
  const int64_t heads = call.node.integer("num_heads");
  auto [qk, v] = grouped_heads(call, heads);
  const int64_t batch = qk.dim(0);
  const int64_t fresh = qk.dim(2);
  const int64_t total = call.known_integer(call.input(grouped_input::total));
  require(total >= fresh, "total_sequence_length is {}, but there are {} new tokens", total, fresh);
  const Places places = places_of(call, batch, fresh, fresh == total);
  qk = places.rotation ? (*places.rotation)(qk) : qk;
  Values qkv{slice(qk, 1, 0, heads), slice(qk, 1, heads, v.dim(1)), v};
  for (const size_t part : {1, 2}) {
    const Value given = call.input(grouped_input::past_key + part - 1);
    const Value past = given ? given : slice(qkv[part], 2, 0, 0);
    qkv[part] =
        apply(op::Append{2, std::max(total, past.dim(2))}, {past, qkv[part], places.starts});
    call.set_output(part, qkv[part]);
  }

  const op::BoundedAttention attention{.attention = {nonzero_scale(call.node, qkv[0])},
                                       .is_causal = call.node.integer("causal", 1) != 0,
                                       .window = call.node.integer("local_window_size", -1),
                                       .cap = std::max(call.node.real("softcap", 0), 0.0F)};
  require(attention.is_causal || attention.window == -1,
          "local_window_size must be -1 where causal is 0");
  return join_heads(apply(attention, {qkv[0],
                                      qkv[1],
                                      qkv[2],
                                      call.input(grouped_input::bias),
                                      {},
                                      places.lengths,
                                      sinks_of(call, qkv[0])}));
}

constexpr Operator group_query_attention_table[] = {
    {"com.microsoft.GroupQueryAttention", lower_group_query_attention,
     "causal=0|1 do_rotary k_norm_epsilon k_quant_type=NONE kv_cache_bit_width=0 kv_num_heads "
     "local_window_size num_heads q_norm_epsilon qk_norm_epsilon qk_output=0 rotary_interleaved "
     "scale sliding_window_cache=0 smooth_softmax=-1|0|1 softcap v_quant_type=NONE",
     "No quantised cache, or normalisation of queries and keys."},
};

}  // namespace

Operators group_query_attention_operators() { return group_query_attention_table; }

}  // namespace ulna::onnx

// The attention of ONNX Runtime's language model builder, with its cache and rotary embedding.

#include <algorithm>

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

Values grouped_heads(const Call& call) {
  const int64_t heads = call.node.integer("num_heads");
  const int64_t groups = call.node.integer("kv_num_heads");
  require(groups > 0 && groups <= heads && heads <= call.input(0).dim(-1),
          "num_heads = {} and kv_num_heads = {} do not fit {}", heads, groups,
          call.input(0).type());
  if (!call.input(1)) {
    return split(split_heads(call.input(0), heads + 2 * groups), 1,
                 std::vector{heads, groups, groups});
  }
  return {split_heads(call.input(0), heads), split_heads(call.input(1), groups),
          split_heads(call.input(2), groups)};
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
  Graph& graph = call.graph();
  Values qkv = grouped_heads(call);
  const int64_t batch = qkv[0].dim(0);
  const int64_t fresh = qkv[0].dim(2);
  const int64_t total = call.known_integer(call.input(grouped_input::total));
  const Value last_keys = call.input(grouped_input::last_keys);
  require(last_keys.count() == batch, "seqlens_k has {} entries for a batch of {}",
          last_keys.count(), batch);
  require(total >= fresh, "total_sequence_length is {}, but there are {} new tokens", total, fresh);
  const Value lengths = cast(reshape(last_keys, {batch}), DataType::int64) + 1;
  // A prompt starts from an empty cache, and its shorter rows are padded at their ends.
  const Value starts =
      fresh == total ? scalar(graph, DataType::int64, 0) : lengths - static_cast<double>(fresh);

  if (call.node.flag("do_rotary")) {
    const Value given = call.input(grouped_input::positions);
    const Value positions =
        given ? given : reshape(starts, {-1, 1}) + iota(graph, DataType::int64, fresh);
    for (const size_t part : {0, 1}) {
      qkv[part] = rotate_at(qkv[part], positions, call.input(grouped_input::cos),
                            call.input(grouped_input::sin), call.node.flag("rotary_interleaved"));
    }
  }
  for (const size_t part : {1, 2}) {
    const Value given = call.input(grouped_input::past_key + part - 1);
    const Value past = given ? given : slice(qkv[part], 2, 0, 0);
    qkv[part] = apply(op::Append{2, std::max(total, past.dim(2))}, {past, qkv[part], starts});
    call.set_output(part, qkv[part]);
  }

  const float scale = call.node.real("scale", 0);
  const op::BoundedAttention attention{.attention = {scale == 0 ? default_scale(qkv[0]) : scale},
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
                                      lengths,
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

#include "formats/onnx/operators/attention.hpp"

#include <cmath>

#include "base/error.hpp"
#include "builder/attention.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"
#include "ops/attention.hpp"
#include "ops/linear_attention.hpp"
#include "ops/matmul.hpp"

namespace ulna::onnx {
namespace {

using op::UnaryKind;

float default_scale(Value q) { return 1 / std::sqrt(static_cast<float>(q.dim(-1))); }

/// The optional inputs of Attention.
namespace attention_input {
enum : size_t { mask = 3, past_key, past_value, key_lengths };
}  // namespace attention_input

int64_t past_length(const Call& call) {
  const Value past = call.input(attention_input::past_key);
  return past ? past.dim(2) : 0;
}

/// The number of keys before the first query. A cache that is kept outside the node ends with the
/// queries' own keys.
Value keys_before(const Call& call, int64_t queries) {
  if (const Value lengths = call.input(attention_input::key_lengths)) {
    return along_axis(cast(lengths, DataType::int64), 0, 4) - static_cast<double>(queries);
  }
  return scalar(call.graph(), DataType::int64, static_cast<double>(past_length(call)));
}

/// All but what hides later keys.
Masks masks_of(const Call& call, Value q, int64_t keys) {
  Masks masks;
  if (Value mask = call.input(attention_input::mask)) {
    // Opset 24 hides the keys that a mask is too short for. Before it, a length of 1 broadcasts.
    const bool broadcasts = mask.rank() == 0 || (mask.dim(-1) == 1 && call.node.opset < 24);
    const int64_t length = broadcasts ? keys : mask.dim(-1);
    mask = length < keys ? with_length(mask, mask.rank() - 1, keys) : mask;
    if (mask.dtype() == DataType::boolean) {
      masks.visible = mask;
    } else {
      masks.bias = cast(mask, q.dtype());
      if (length < keys) {
        masks.visible = is_within(iota(call.graph(), DataType::int64, keys), length);
      }
    }
  }
  if (const Value lengths = call.input(attention_input::key_lengths)) {
    masks.keep_only(length_mask(lengths, keys));
  }
  return masks;
}

/// For what the core ops lack: the scores as an output, or another type for softmax.
Value attention_by_steps(const Call& call, const Values& qkv, const Masks& masks, float scale) {
  const Value q = widened(qkv[0]);
  const Value keys = repeat_heads(widened(qkv[1]), q.dim(1));
  const float cap = call.node.real("softcap", 0);
  Values stages{apply(op::MatMul{.transpose_b = true}, {q, keys}) * scale};
  stages.push_back(cap > 0 ? unary(UnaryKind::tanh, stages[0] / cap) * cap : stages[0]);
  const Value biased = masks.bias ? stages[1] + widened(masks.bias) : stages[1];
  stages.push_back(masks.visible ? select_or(masks.visible, biased, -INFINITY) : biased);

  const Value scores = cast(stages[2], call.node.dtype("softmax_precision", q.dtype()));
  stages.push_back(cast(attention_weights(scores), q.dtype()));
  call.set_output(3, cast(stages[call.node.integer("qk_matmul_output_mode", 0)], qkv[0].dtype()));
  const Value values = repeat_heads(cast(qkv[2], q.dtype()), q.dim(1));
  return cast(matmul(stages[3], values), qkv[0].dtype());
}

Value as_heads(const Call& call, size_t index, std::string_view count_name) {
  const Value x = call.input(index);
  if (x.rank() == 3) {
    return split_heads(x, call.node.integer(count_name));
  }
  require(x.rank() == 4 && call.node.integer(count_name, x.dim(1)) == x.dim(1),
          "an input {} must have rank 3, or rank 4 with {} heads", x.type(), count_name);
  return x;
}

Value lower_attention(const Call& call) {
  const Value q = as_heads(call, 0, "q_num_heads");
  Value k = as_heads(call, 1, "kv_num_heads");
  Value v = as_heads(call, 2, "kv_num_heads");
  if (call.input(attention_input::past_key) || call.input(attention_input::past_value)) {
    k = concat({call.input(attention_input::past_key), k}, 2);
    v = concat({call.input(attention_input::past_value), v}, 2);
  }
  call.set_output(1, k);
  call.set_output(2, v);

  Masks masks = masks_of(call, q, k.dim(2));
  const float scale = call.node.real("scale", default_scale(q));
  const float cap = std::max(call.node.real("softcap", 0), 0.0F);
  // The core ops take their softmax in float32 or better.
  const DataType precision = call.node.dtype("softmax_precision", q.dtype());
  const bool is_plain = !call.wants_output(3) && v.dtype() == q.dtype() &&
                        (precision == q.dtype() || precision == DataType::float32);
  const bool ends_with_queries =
      !call.input(attention_input::key_lengths) && past_length(call) + q.dim(2) == k.dim(2);
  const bool needs_no_mask = call.node.flag("is_causal") && is_plain && ends_with_queries;
  if (call.node.flag("is_causal") && !needs_no_mask) {
    masks.keep_only(causal_mask(q.dim(2), k.dim(2), keys_before(call, q.dim(2))));
  }
  const Op attention = needs_no_mask || cap > 0
                           ? Op(op::BoundedAttention{{scale}, needs_no_mask, -1, cap})
                           : op::Attention{scale};
  const Value y = is_plain ? apply(attention, {q, k, v, masks.bias, masks.visible})
                           : attention_by_steps(call, {q, k, v}, masks, scale);
  return call.input(0).rank() == 3 ? join_heads(y) : y;
}

Value lower_rotary_embedding(const Call& call) {
  const Value given = call.input(0);
  const Value x = given.rank() == 3 ? split_heads(given, call.node.integer("num_heads")) : given;
  const int64_t size = call.node.integer("rotary_embedding_dim", 0);
  const int64_t half = (size == 0 ? x.dim(3) : size) / 2;
  const auto angles = [&](Value cache) {
    require(cache.dim(-1) == half, "a cache {} must have {} angles for each position", cache.type(),
            half);
    return unsqueeze(call.input(3) ? gather(cache, call.input(3), 0) : cache, {1});
  };
  const Value y =
      Rotation::by(angles(call.input(1)), angles(call.input(2)), call.node.flag("interleaved"))(x);
  return given.rank() == 3 ? join_heads(y) : y;
}

/// `chunk_size` is a hint that changes no result.
Value lower_linear_attention(const Call& call) {
  const std::string_view rule = call.node.text("update_rule", "gated_delta");
  require(static_cast<bool>(call.input(4)) == rule.starts_with("gated") &&
              static_cast<bool>(call.input(5)) == rule.ends_with("delta"),
          "the inputs decay and beta do not fit the update_rule '{}'", rule);
  const int64_t heads = call.node.integer("kv_num_heads");
  // Each is [B, T, heads, size].
  const auto by_head = [&](size_t index, int64_t count) {
    const Value x = widened(call.input(index));
    require(x.rank() == 3 && count > 0 && x.dim(2) % count == 0, "{} does not split into {} heads",
            x.type(), count);
    return reshape(x, {x.dim(0), x.dim(1), count, x.dim(2) / count});
  };
  // In ONNX Runtime's form, several heads of values may share one of keys or of queries.
  const auto for_each_value_head = [&](Value x) {
    return x.dim(2) < heads ? move_axis(repeat_heads(move_axis(x, 2, 1), heads), 1, 2) : x;
  };
  const Value q = for_each_value_head(by_head(0, call.node.integer("q_num_heads")));
  const Value k =
      for_each_value_head(by_head(1, q.dim(3) > 0 ? call.input(1).dim(-1) / q.dim(3) : heads));
  const Value v = by_head(2, heads);
  const Value decays =
      call.input(4) ? broadcast_to(unary(UnaryKind::exp, by_head(4, heads)), k.shape()) : Value();
  const Value rates =
      call.input(5) ? broadcast_to(widened(call.input(5)), subrange(k.shape(), 0, 3)) : Value();
  const Value past = call.input(3);
  const Value start =
      past ? widened(past)
           : full(call.graph(), {k.dtype(), {k.dim(0), heads, k.dim(3), v.dim(3)}}, 0);
  const Values results = call.graph().add(op::LinearAttention{}, {q, k, v, start, decays, rates});
  const bool has_steps = k.dim(1) > 0;
  call.set_output(1, cast(has_steps ? results[1] : start, (past ? past : call.input(0)).dtype()));

  const Value y = results[0] * nonzero_scale(call.node, q);
  return cast(reshape(y, {y.dim(0), y.dim(1), count_between(y.shape(), 2, 4)}),
              call.input(0).dtype());
}

constexpr Operator attention_table[] = {
    {"Attention", lower_attention,
     "is_causal kv_num_heads left_window_size=-1 q_num_heads qk_matmul_output_mode=0|1|2|3 "
     "right_window_size=-1 scale softcap softmax_precision=1|10|11|16"},
    {"LinearAttention", lower_linear_attention,
     "chunk_size kv_num_heads q_num_heads scale update_rule=linear|gated|delta|gated_delta"},
    {"RotaryEmbedding", lower_rotary_embedding, "interleaved num_heads rotary_embedding_dim"},
    {"ai.onnx.preview.FlexAttention", lower_attention, "scale softmax_precision=1|10|11|16",
     "No score_mod or prob_mod."},
    {"com.microsoft.LinearAttention", lower_linear_attention,
     "chunk_size kv_num_heads q_num_heads scale state_window=0 "
     "update_rule=linear|gated|delta|gated_delta",
     "No window of states."},
};

}  // namespace

void Masks::keep_only(Value kept) {
  bias = bias ? select_or(kept, bias, 0) : bias;
  visible = visible ? both(visible, kept) : kept;
}

void refuse_inputs_from(const Call& call, size_t first, std::string_view names) {
  for (const Value input : call.inputs(first)) {
    if (input) {
      unsupported("the inputs {} are not supported", names);
    }
  }
}

float nonzero_scale(const BoundNode& node, Value q) {
  const float scale = node.real("scale", 0);
  return scale == 0 ? default_scale(q) : scale;
}

Value split_heads(Value x, int64_t heads) {
  require(x.rank() == 3 && heads > 0 && x.dim(2) % heads == 0, "{} does not split into {} heads",
          x.type(), heads);
  return move_axis(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 2, 1);
}

Value join_heads(Value x) {
  return reshape(move_axis(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Value causal_mask(int64_t queries, int64_t keys, Value past) {
  Graph& graph = past.graph();
  return at_most(iota(graph, DataType::int64, keys),
                 unsqueeze(iota(graph, DataType::int64, queries), {1}) + past);
}

Value length_mask(Value lengths, int64_t keys) {
  return less(iota(lengths.graph(), lengths.dtype(), keys), along_axis(lengths, 0, 4));
}

Rotation Rotation::by(Value cos, Value sin, bool interleaved) {
  const int pair_axis = interleaved ? -1 : -2;
  const Value sines = unsqueeze(sin, {pair_axis});
  return {unsqueeze(cos, {pair_axis}), concat({-sines, sines}, pair_axis), interleaved};
}

Rotation Rotation::at(Value positions, Value cos, Value sin, bool interleaved) {
  const auto angles = [&](Value table) { return unsqueeze(gather(table, positions, 0), {1}); };
  return by(angles(cos), angles(sin), interleaved);
}

Value Rotation::operator()(Value x) const {
  const Dims members = subrange(signed_sines.shape(), signed_sines.rank() - 2, signed_sines.rank());
  const int64_t size = members.count();
  const Value turning = slice(x, 3, 0, size);
  const Value pairs = reshape(turning, concatenate(subrange(x.shape(), 0, 3), members));
  const Value rotated = pairs * cosines + reverse(pairs, interleaved ? -1 : -2) * signed_sines;
  const Value front = reshape(rotated, turning.shape());
  return size == x.dim(3) ? front : concat({front, slice(x, 3, size, x.dim(3) - size)}, 3);
}

Operators attention_operators() { return attention_table; }

}  // namespace ulna::onnx

// ONNX Runtime's own forms of attention, which its optimiser writes.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "formats/onnx/operators/attention.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/operators/quantization.hpp"
#include "formats/onnx/table.hpp"
#include "ops/attention.hpp"

namespace ulna::onnx {
namespace {

/// q, k and v have their heads split, and the result has them joined.
Value attend(const Call& call, const Values& qkv, const Masks& masks, float fill) {
  return join_heads(apply(op::Attention{nonzero_scale(call.node, qkv[0]), fill},
                          {qkv[0], qkv[1], qkv[2], masks.bias, masks.visible}));
}

/// [B, 1, 1 or L, keys] of bool, from each batch's end, from the ends and then the starts, or from
/// a mask of ones and zeros.
Value visible_keys(Value mask, int64_t batch, int64_t keys) {
  if (mask.shape() == Shape{batch}) {
    return length_mask(mask, keys);
  }
  if (mask.shape() == Shape{2 * batch}) {
    // True is greater than false: a key is before the end, and not before the start.
    return less(length_mask(slice(mask, 0, batch, batch), keys),
                length_mask(slice(mask, 0, 0, batch), keys));
  }
  if (mask.rank() != 2 && mask.rank() != 3) {
    unsupported(
        "the mask is {}; [batch], [2 * batch], [batch, keys] and [batch, queries, keys] are "
        "supported",
        mask.type());
  }
  return unsqueeze(less(scalar_like(mask, 0), mask), mask.rank() == 2 ? Dims{1, 2} : Dims{1});
}

/// [queries, keys] of bool, for the attribute `unidirectional`. ONNX Runtime hides nothing from the
/// last query, which shows where there are more new keys than queries.
Value unidirectional_mask(Graph& graph, int64_t queries, int64_t keys, int64_t past) {
  const Value causal =
      causal_mask(queries - 1, keys, scalar(graph, DataType::int64, static_cast<double>(past)));
  return pad(causal, {0, 0}, {1, 0}, op::PadMode::constant, scalar_like(causal, 1));
}

/// The optional mask is a penalty that is added to the scores, as the optional bias is. A later key
/// gets the lowest finite score in place of its product and its penalty.
Value attend_masked(const Call& call, const Values& qkv, int64_t past, Value mask, Value bias) {
  const Value q = qkv[0];
  const int64_t keys = qkv[1].dim(2);
  Masks masks;
  if (mask) {
    masks.bias = select_or(visible_keys(mask, q.dim(0), keys), scalar_like(q, 0),
                           call.node.real("mask_filter_value", -1e4F));
  }
  if (call.node.flag("unidirectional") && q.dim(2) > 1) {
    masks.keep_only(unidirectional_mask(call.graph(), q.dim(2), keys, past));
  }
  if (bias) {
    masks.bias = masks.bias ? masks.bias + bias : bias;
  }
  return attend(call, qkv, masks, std::numeric_limits<float>::lowest());
}

/// The queries, keys and values lie side by side in `projected`, and `past` stacks the last two.
Value attend_projected(const Call& call, Value projected, Value mask, Value past, Value bias) {
  const int64_t width = projected.dim(2) / 3;
  const Dims widths = call.node.dims("qkv_hidden_sizes", {width, width, width});
  require(widths.rank() == 3, "qkv_hidden_sizes is {}, but needs 3 entries", widths);
  Values qkv = split(projected, 2, std::vector(widths.begin(), widths.end()));
  for (Value& part : qkv) {
    part = split_heads(part, call.node.integer("num_heads"));
  }
  for (int part = 0; past && part < 2; ++part) {
    qkv[part + 1] = concat({squeeze(slice(past, 0, part, 1), {0}), qkv[part + 1]}, 2);
  }
  if (call.wants_output(1)) {
    call.set_output(1, stack({qkv[1], qkv[2]}, 0));
  }
  return attend_masked(call, qkv, qkv[1].dim(2) - qkv[0].dim(2), mask, bias);
}

Value lower_projected_attention(const Call& call) {
  refuse_inputs_from(call, 6, "for a shared cache buffer");
  const Value product = matmul(call.input(0), call.input(1));
  return attend_projected(call, call.input(2) ? product + call.input(2) : product, call.input(3),
                          call.input(4), call.input(5));
}

Value lower_qattention(const Call& call) {
  const Value projected = real_matmul({call.input(0), call.input(3), call.input(6)},
                                      {call.input(1), call.input(4), call.input(7)}, call.input(2));
  return attend_projected(call, projected, call.input(5), call.input(8), {});
}

Value lower_multi_head_attention(const Call& call) {
  refuse_inputs_from(call, 8, "for a shared cache buffer");
  if (!call.input(1) || !call.input(2)) {
    unsupported("packed queries, keys or values are not supported");
  }
  Values qkv;
  int64_t offset = 0;
  for (size_t index = 0; index < 3; ++index) {
    Value x = call.input(index);
    // Keys and values that come with their heads split have had their bias.
    if (index == 0 || x.rank() != 4) {
      x = call.input(3) ? x + slice(call.input(3), 0, offset, x.dim(-1)) : x;
      offset += x.dim(-1);
      x = split_heads(x, call.node.integer("num_heads"));
    }
    if (index > 0 && call.input(5 + index)) {
      x = concat({call.input(5 + index), x}, 2);
    }
    call.set_output(index, x);
    qkv.push_back(x);
  }
  const int64_t past = call.input(6) ? call.input(6).dim(2) : 0;
  return attend_masked(call, qkv, past, call.input(4), call.input(5));
}

Value lower_rotary_by_position(const Call& call) {
  const Value given = call.input(0);
  int64_t half = call.node.integer("rotary_embedding_dim", 0) / 2;
  half = half == 0 ? call.input(2).dim(1) : half;
  require(half > 0, "there are no angles to rotate by");
  const int64_t heads = call.node.integer("num_heads", 0);
  const Value x =
      given.rank() == 3 ? split_heads(given, heads != 0 ? heads : given.dim(2) / 2 / half) : given;
  Value positions = call.input(1);
  if (positions.count() == 1) {
    positions = reshape(positions, {1, 1}) + iota(call.graph(), positions.dtype(), x.dim(2));
  }
  const Value y = Rotation::at(positions, slice(call.input(2), 1, 0, half),
                               slice(call.input(3), 1, 0, half), call.node.flag("interleaved"))(x);
  return given.rank() == 3 ? join_heads(y) : y;
}

constexpr std::string_view projected_limits = "No rotary embedding or shared cache buffer.";

constexpr Operator microsoft_attention_table[] = {
    {"com.microsoft.Attention", lower_projected_attention,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     projected_limits},
    {"com.microsoft.MultiHeadAttention", lower_multi_head_attention,
     "mask_filter_value num_heads scale unidirectional",
     "No packed inputs, shared cache buffer or output of the scores."},
    {"com.microsoft.QAttention", lower_qattention,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 scale unidirectional",
     projected_limits},
    {"com.microsoft.RotaryEmbedding", lower_rotary_by_position,
     "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale=1"},
};

}  // namespace

Operators microsoft_attention_operators() { return microsoft_attention_table; }

}  // namespace ulna::onnx

#include <cmath>

#include "core/error.hpp"
#include "formats/onnx/operators/attention.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/operators/quantization.hpp"
#include "formats/onnx/table.hpp"
#include "ops/attention.hpp"
#include "ops/normalize.hpp"

namespace ulna::onnx {
namespace {

// The quantiser writes QAttention and QEmbedLayerNormalization only for models that ONNX Runtime's
// transformer optimiser has fused. Such models hold the float operators here too.

using op::UnaryKind;

template <UnaryKind kind>
Value lower_biased(const Call& call) {
  return unary(kind, call.input(1) ? call.input(0) + call.input(1) : call.input(0));
}

Value layer_normalization(const Call& call, Value x, Value scale, Value bias) {
  return apply(op::Normalize{normalize_axis(-1, x.rank()), call.node.real("epsilon", 1e-12F)},
               {x, scale, bias});
}

Value lower_skip_layer_normalization(const Call& call) {
  if (call.wants_output(1) || call.wants_output(2)) {
    unsupported("the outputs mean and inv_std_var are for training, and not supported");
  }
  const Value sum = (call.input(4) ? call.input(0) + call.input(4) : call.input(0)) + call.input(1);
  call.set_output(3, sum);
  return layer_normalization(call, sum, call.input(2), call.input(3));
}

/// The inputs 2 to 6 are quantised, with their scales from 8 on and their zero points from 13 on.
Value lower_qembed_layer_normalization(const Call& call) {
  const auto real = [&](size_t index, Value rows) {
    const Value values = rows ? gather(call.input(index), rows, 0) : call.input(index);
    return Quantized{values, call.input(index + 6), call.input(index + 11)}.real();
  };
  const Value tokens = call.input(0);
  Value sum = real(2, tokens) + real(3, iota(call.graph(), DataType::int64, tokens.dim(1)));
  sum = call.input(1) ? sum + real(4, call.input(1)) : sum;

  const Value mask = call.input(7) ? call.input(7) : full(call.graph(), tokens.type(), 0);
  call.set_output(1, reduce(op::ReduceKind::sum,
                            cast(equal(mask, scalar_like(mask, 1)), DataType::int32), {1}, false));
  return layer_normalization(call, sum, real(5, {}), real(6, {}));
}

/// [B, 1, 1 or L, keys] of bool, from each batch's length or from a mask of ones and zeros.
Value visible_keys(Value mask, int64_t batch, int64_t keys) {
  if (mask.shape() == Shape{batch}) {
    return length_mask(mask, keys);
  }
  if (mask.rank() != 2 && mask.rank() != 3) {
    unsupported("mask_index is {}; [batch], [batch, keys] and [batch, queries, keys] are supported",
                mask.type());
  }
  return unsqueeze(less(scalar_like(mask, 0), mask), mask.rank() == 2 ? Dims{1, 2} : Dims{1});
}

Value lower_qattention(const Call& call) {
  const Value projected = real_matmul({call.input(0), call.input(3), call.input(6)},
                                      {call.input(1), call.input(4), call.input(7)}, call.input(2));
  const int64_t width = projected.dim(2) / 3;
  Values qkv = split(projected, 2, std::vector{width, width, width});
  for (Value& part : qkv) {
    part = split_heads(part, call.node.integer("num_heads"));
  }
  const Value q = qkv[0];
  const Value fresh = stack({qkv[1], qkv[2]}, 0);
  const Value present = call.input(8) ? concat({call.input(8), fresh}, 3) : fresh;
  call.set_output(1, present);
  const int64_t keys = present.dim(3);
  if (call.input(8)) {
    qkv[1] = squeeze(slice(present, 0, 0, 1), {0});
    qkv[2] = squeeze(slice(present, 0, 1, 1), {0});
  }

  Value bias;
  if (const Value mask = call.input(5)) {
    bias = select_or(visible_keys(mask, q.dim(0), keys), scalar_like(q, 0),
                     call.node.real("mask_filter_value", -1e4F));
  }
  if (call.node.flag("unidirectional")) {
    bias = select_or(causal_mask(call.graph(), q.dim(2), keys, keys - q.dim(2)),
                     bias ? bias : scalar_like(q, 0), -INFINITY);
  }
  const float scale = call.node.real("scale", 0);
  return join_heads(
      apply(op::Attention{scale == 0 ? default_scale(q) : scale}, {q, qkv[1], qkv[2], bias}));
}

constexpr Operator table[] = {
    {"com.microsoft.BiasGelu", lower_biased<UnaryKind::gelu>},
    {"com.microsoft.FastGelu", lower_biased<UnaryKind::gelu_tanh>},
    {"com.microsoft.Gelu", lower_unary<UnaryKind::gelu>},
    {"com.microsoft.QAttention", lower_qattention,
     "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 scale unidirectional",
     "No rotary embedding or shared cache buffer."},
    {"com.microsoft.QEmbedLayerNormalization", lower_qembed_layer_normalization, "epsilon"},
    {"com.microsoft.SkipLayerNormalization", lower_skip_layer_normalization, "epsilon",
     "Without the outputs for training."},
};

}  // namespace

Operators microsoft_transformer_operators() { return table; }

}  // namespace ulna::onnx

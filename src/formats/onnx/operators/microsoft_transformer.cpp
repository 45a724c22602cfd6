// What ONNX Runtime's transformer optimiser writes, attention aside.

#include "base/error.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/operators/quantization.hpp"
#include "formats/onnx/table.hpp"
#include "ops/normalize.hpp"

namespace ulna::onnx {
namespace {

using op::UnaryKind;

template <UnaryKind kind>
Value lower_biased(const Call& call) {
  return unary(kind, call.input(1) ? call.input(0) + call.input(1) : call.input(0));
}

Value layer_normalization(const Call& call, Value x, Value scale, Value bias, bool centred = true) {
  return apply(
      op::Normalize{normalize_axis(-1, x.rank()), call.node.real("epsilon", 1e-12F), centred},
      {x, scale, bias});
}

template <bool centred>
Value lower_skip_layer_normalization(const Call& call) {
  if (call.wants_output(1) || call.wants_output(2)) {
    unsupported("the outputs mean and inv_std_var are for training, and not supported");
  }
  const Value bias = call.input(centred ? 4 : 3);
  const Value sum = (bias ? call.input(0) + bias : call.input(0)) + call.input(1);
  call.set_output(3, sum);
  return layer_normalization(call, sum, call.input(2), centred ? call.input(3) : Value(), centred);
}

/// How many ones each row of the optional mask, which is input 7, has.
Value mask_lengths(const Call& call) {
  const Value mask = call.input(7) ? call.input(7) : full(call.graph(), call.input(0).type(), 0);
  return reduce(op::ReduceKind::sum, cast(equal(mask, scalar_like(mask, 1)), DataType::int32), {1},
                false);
}

Value lower_embed_layer_normalization(const Call& call) {
  const Value tokens = call.input(0);
  const Value positions =
      call.input(8) ? call.input(8) : iota(call.graph(), DataType::int64, tokens.dim(1));
  Value sum = gather(call.input(2), tokens, 0) + gather(call.input(3), positions, 0);
  sum = call.input(1) ? sum + gather(call.input(4), call.input(1), 0) : sum;
  call.set_output(1, mask_lengths(call));
  call.set_output(2, sum);
  return layer_normalization(call, sum, call.input(5), call.input(6));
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
  call.set_output(1, mask_lengths(call));
  return layer_normalization(call, sum, real(5, {}), real(6, {}));
}

constexpr Operator microsoft_transformer_table[] = {
    {"com.microsoft.BiasGelu", lower_biased<UnaryKind::gelu>},
    {"com.microsoft.EmbedLayerNormalization", lower_embed_layer_normalization,
     "epsilon mask_index_type=0|1"},
    {"com.microsoft.FastGelu", lower_biased<UnaryKind::gelu_tanh>},
    {"com.microsoft.Gelu", lower_unary<UnaryKind::gelu>},
    {"com.microsoft.QEmbedLayerNormalization", lower_qembed_layer_normalization, "epsilon"},
    {"com.microsoft.SkipLayerNormalization", lower_skip_layer_normalization<true>, "epsilon",
     "Without the outputs for training."},
    {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_layer_normalization<false>,
     "epsilon", "Without the outputs for training."},
};

}  // namespace

Operators microsoft_transformer_operators() { return microsoft_transformer_table; }

}  // namespace ulna::onnx

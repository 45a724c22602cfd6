// What ONNX Runtime's quantiser writes beside ONNX's own operators.

#include "builder/builder.hpp"
#include "formats/onnx/operators/activation.hpp"
#include "formats/onnx/operators/matrix.hpp"
#include "formats/onnx/operators/pooling.hpp"
#include "formats/onnx/operators/quantization.hpp"
#include "formats/onnx/operators/recurrent.hpp"
#include "formats/onnx/table.hpp"
#include "ops/quantize.hpp"

namespace ulna::onnx {
namespace {

Value real_input(const Call& call, size_t first) { return quantized_input(call, first).real(); }

/// The result of an operator whose one quantised input is followed by the output's parameters.
Value requantized(const Call& call, Value y) {
  return quantized_output(call, y, 3, call.input(0).dtype());
}

template <op::BinaryKind kind>
Value lower_qlinear_binary(const Call& call) {
  return quantized_output(call, binary(kind, real_input(call, 0), real_input(call, 3)), 6,
                          call.input(0).dtype());
}

Value lower_qlinear_sigmoid(const Call& call) {
  return requantized(call, unary(op::UnaryKind::sigmoid, real_input(call, 0)));
}

Value lower_qlinear_leaky_relu(const Call& call) {
  return requantized(
      call, unary(op::UnaryKind::leaky_relu, real_input(call, 0), call.node.real("alpha", 0.01F)));
}

Value lower_qlinear_softmax(const Call& call) {
  return requantized(call,
                     along_softmax_axis(real_input(call, 0), call.node.integer("axis", -1),
                                        call.node.integer("opset"),
                                        [](Value x, int64_t axis) { return softmax(x, axis); }));
}

Value qlinear_pool(const Call& call, FunctionRef<Value(Value)> pool) {
  const Value x = real_input(call, 0);
  return requantized(
      call, call.node.flag("channels_last") ? channels_last(pool(channels_first(x))) : pool(x));
}

Value lower_qlinear_average_pool(const Call& call) {
  return qlinear_pool(call, [&](Value x) { return average_pool(call.node, x); });
}

Value lower_qlinear_global_average_pool(const Call& call) {
  return qlinear_pool(call, [](Value x) { return global_average_pool(x); });
}

Value lower_qlinear_concat(const Call& call) {
  Values parts;
  for (size_t first = 2; first < call.node.input_count; first += 3) {
    parts.push_back(real_input(call, first));
  }
  return quantized_output(call, concat(parts, call.node.integer("axis")), 0, call.input(2).dtype());
}

Value lower_qlinear_where(const Call& call) {
  const Value y = select(call.input(0), real_input(call, 1), real_input(call, 4));
  return quantized_output(call, y, 7, call.input(1).dtype());
}

/// With no scale for the output, that stays a float.
Value lower_qgemm(const Call& call) {
  const Quantized a = quantized_input(call, 0);
  const Quantized b = quantized_input(call, 3);
  const Value bias = real_bias(call.input(6), a.scale * call.node.real("alpha", 1), b.scale);
  const Value y = gemm(call.node, a.real(), b.real(call.node.flag("transB") ? 0 : 1), bias);
  return call.input(7) ? quantized_output(call, y, 7, a.values.dtype()) : y;
}

Value lower_dynamic_quantize_matmul(const Call& call) {
  return real_matmul(quantize_dynamically(call.input(0)), quantized_input(call, 1), call.input(4));
}

Value lower_matmul_integer_to_float(const Call& call) {
  return real_matmul({call.input(0), call.input(2), call.input(4)},
                     {call.input(1), call.input(3), call.input(5)}, call.input(6));
}

/// The weights are [directions, inputs, gates], with parameters for each direction or each gate.
Value lower_dynamic_quantize_lstm(const Call& call) {
  const auto real_weights = [&](size_t index, size_t scale_index) {
    const Shape shape{call.input(index).dim(0), -1, 1};
    return apply(op::Dequantize{},
                 {transpose(call.input(index), {0, 2, 1}), reshape(call.input(scale_index), shape),
                  reshape(call.input(scale_index + 1), shape)});
  };
  return lstm(call, real_weights(1, 8), real_weights(2, 10));
}

constexpr Operator microsoft_quantized_table[] = {
    {"com.microsoft.DequantizeLinear", lower_dequantize_linear, "axis"},
    {"com.microsoft.DynamicQuantizeLSTM", lower_dynamic_quantize_lstm, lstm_attributes,
     "Computes in float32, with only the weights quantised.", 1, check_activations},
    {"com.microsoft.DynamicQuantizeMatMul", lower_dynamic_quantize_matmul},
    {"com.microsoft.MatMulIntegerToFloat", lower_matmul_integer_to_float},
    {"com.microsoft.QGemm", lower_qgemm, "alpha transA transB"},
    {"com.microsoft.QLinearAdd", lower_qlinear_binary<op::BinaryKind::add>},
    {"com.microsoft.QLinearAveragePool", lower_qlinear_average_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode channels_last count_include_pad "
     "kernel_shape pads strides"},
    {"com.microsoft.QLinearConcat", lower_qlinear_concat, "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", lower_qlinear_global_average_pool, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", lower_qlinear_leaky_relu, "alpha"},
    {"com.microsoft.QLinearMul", lower_qlinear_binary<op::BinaryKind::multiply>},
    {"com.microsoft.QLinearSigmoid", lower_qlinear_sigmoid},
    {"com.microsoft.QLinearSoftmax", lower_qlinear_softmax, "axis opset"},
    {"com.microsoft.QLinearWhere", lower_qlinear_where},
    {"com.microsoft.QuantizeLinear", lower_quantize_linear, "axis"},
};

}  // namespace

Operators microsoft_quantized_operators() { return microsoft_quantized_table; }

}  // namespace ulna::onnx

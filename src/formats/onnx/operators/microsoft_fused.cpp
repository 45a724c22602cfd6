// What ONNX Runtime's graph optimiser leaves in a model that it saves.

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/operators/activation.hpp"
#include "formats/onnx/operators/convolution.hpp"
#include "formats/onnx/operators/matrix.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

using op::UnaryKind;

/// FusedConv lists its activation's parameters.
Value activate_conv(const BoundNode& node, Value x) {
  const std::string_view name = node.text("activation", "");
  const std::span<const double> parameters = node.reals("activation_params");
  const auto parameter = [&](size_t index) {
    require(index < parameters.size(), "the activation {} lacks a parameter", name);
    return static_cast<float>(parameters[index]);
  };
  if (name.empty() || name == "Clip") {
    return name.empty() ? x : clamp(x, parameter(0), parameter(1));
  }
  const NamedActivation& entry = find_activation(name);
  return entry.function(x, entry.alpha ? parameter(0) : 0, entry.beta ? parameter(1) : 0);
}

/// FusedGemm has its activation's attributes, each with "activation_" in front.
Value activate_gemm(const BoundNode& node, Value x) {
  const std::string_view name = node.text("activation", "");
  if (name.empty() || name == "Selu") {
    return name.empty() ? x : selu(x, node, "activation_alpha", "activation_gamma");
  }
  const NamedActivation& entry = find_activation(name);
  return entry.function(x, entry.alpha ? node.real("activation_alpha", entry.alpha) : 0,
                        entry.beta ? node.real("activation_beta", entry.beta) : 0);
}

Value lower_fused_conv(const Call& call) {
  const Value y = lower_conv(call);
  return activate_conv(call.node, call.input(3) ? y + call.input(3) : y);
}

Value lower_fused_gemm(const Call& call) { return activate_gemm(call.node, lower_gemm(call)); }

/// Where the batch is transposed, the first axis is the matrix's rows.
Value as_factor(Value x, bool transposes_batch, bool transposes) {
  x = transposes_batch ? move_axis(x, 0, -2) : x;
  return transposes && x.rank() > 1 ? move_axis(x, -2, -1) : x;
}

Value lower_fused_matmul(const Call& call) {
  const BoundNode& node = call.node;
  return matmul(as_factor(call.input(0), node.flag("transBatchA"), node.flag("transA")),
                as_factor(call.input(1), node.flag("transBatchB"), node.flag("transB"))) *
         node.real("alpha", 1);
}

Value lower_quick_gelu(const Call& call) {
  const Value x = call.input(0);
  return x * unary(UnaryKind::sigmoid, x * call.node.real("alpha", 1.702F));
}

constexpr Operator microsoft_fused_table[] = {
    {"com.microsoft.FusedConv", lower_fused_conv,
     "activation=Clip|HardSigmoid|LeakyRelu|Relu|Sigmoid|Tanh activation_params "
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides"},
    {"com.microsoft.FusedGemm", lower_fused_gemm,
     "activation=Elu|HardSigmoid|LeakyRelu|Relu|ScaledTanh|Selu|Sigmoid|Softplus|Softsign|Tanh|"
     "ThresholdedRelu activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {"com.microsoft.FusedMatMul", lower_fused_matmul,
     "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.QuickGelu", lower_quick_gelu, "alpha"},
    {"com.microsoft.TransposeMatMul", lower_fused_matmul, "alpha transA transB",
     "An earlier name of FusedMatMul."},
};

}  // namespace

Operators microsoft_fused_operators() { return microsoft_fused_table; }

}  // namespace ulna::onnx

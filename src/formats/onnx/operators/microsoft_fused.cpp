// What ONNX Runtime's graph optimiser leaves in a model that it saves.

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/operators/convolution.hpp"
#include "formats/onnx/operators/matrix.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

using op::UnaryKind;

Value activate(std::string_view name, Value x, std::span<const double> parameters) {
  const auto parameter = [&](size_t index) {
    require(index < parameters.size(), "the activation {} lacks a parameter", name);
    return static_cast<float>(parameters[index]);
  };
  if (name == "Clip") {
    return clamp(x, parameter(0), parameter(1));
  }
  if (name == "HardSigmoid") {
    return unary(UnaryKind::hard_sigmoid, x, parameter(0), parameter(1));
  }
  if (name == "LeakyRelu") {
    return unary(UnaryKind::leaky_relu, x, parameter(0));
  }
  if (name == "Sigmoid" || name == "Tanh") {
    return unary(name == "Tanh" ? UnaryKind::tanh : UnaryKind::sigmoid, x);
  }
  return name == "Relu" ? relu(x) : x;
}

Value lower_fused_conv(const Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  const Value y = convolve(conv_of(call.node, x, weights), x, weights, call.input(2));
  return activate(call.node.text("activation", ""), call.input(3) ? y + call.input(3) : y,
                  call.node.reals("activation_params"));
}

Value lower_fused_gemm(const Call& call) {
  const BoundNode& node = call.node;
  const std::string_view activation = node.text("activation", "");
  const float beta = node.real("beta", 1);
  const Value c = call.input(2) && beta != 0 ? call.input(2) * beta : Value();
  const double parameters[] = {
      node.real("activation_alpha", activation == "LeakyRelu" ? 0.01F : 0.2F),
      node.real("activation_beta", 0.5F)};
  return activate(activation, gemm(node, call.input(0), call.input(1), c), parameters);
}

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
     "activation=HardSigmoid|LeakyRelu|Relu|Sigmoid|Tanh activation_alpha activation_beta alpha "
     "beta transA transB",
     "With HardSigmoid, LeakyRelu, Relu, Sigmoid or Tanh."},
    {"com.microsoft.FusedMatMul", lower_fused_matmul,
     "alpha transA transB transBatchA transBatchB"},
    {"com.microsoft.QuickGelu", lower_quick_gelu, "alpha"},
};

}  // namespace

Operators microsoft_fused_operators() { return microsoft_fused_table; }

}  // namespace ulna::onnx

// Layers that work element by element.

#include <array>

#include "network.hpp"

namespace ulna::compat {
namespace {

Value activate(const armnn::ActivationDescriptor& descriptor, const Site& site) {
  using enum armnn::ActivationFunction;
  const Value x = site.input();
  const float a = descriptor.m_A;
  const float b = descriptor.m_B;
  switch (descriptor.m_Function) {
    case Sigmoid:
      return site.op("Sigmoid", {x});
    case TanH:
      return site.scaled(site.op("Tanh", {site.scaled(x, b)}), a);
    case Linear:
      return site.op("Add", {site.scaled(x, a), site.scalar(b)});
    case ReLu:
      return site.op("Relu", {x});
    case BoundedReLu:
      return site.graph.clamp(x, b, a);
    case SoftReLu:
      return site.op("Softplus", {x});
    case LeakyReLu:
      return site.op("LeakyRelu", {x}, {{"alpha", a}});
    case Abs:
      return site.op("Abs", {x});
    case Sqrt:
      return site.op("Sqrt", {x});
    case Square:
      return site.op("Mul", {x, x});
    case Elu:
      return site.op("Elu", {x}, {{"alpha", a}});
    case HardSwish:
      return site.op("HardSwish", {x});
    case Gelu:
      return site.op("Gelu", {x});
  }
  not_covered("that activation");
}

Value apply_unary(const armnn::ElementwiseUnaryDescriptor& descriptor, const Site& site) {
  constexpr std::array ops{"Abs", "Exp", "Sqrt", "Sqrt", "Neg", "Not", "Log", "Sin", "Ceil"};
  const Value y = site.op(ops.at(static_cast<size_t>(descriptor.m_Operation)), site.inputs());
  return descriptor.m_Operation == armnn::UnaryOperation::Rsqrt ? site.op("Reciprocal", {y}) : y;
}

Value apply_binary(const armnn::ElementwiseBinaryDescriptor& descriptor, const Site& site) {
  constexpr std::array ops{"Add", "Div", "Max", "Min", "Mul", "Sub", "Sub", "Pow"};
  const Value y = site.op(ops.at(static_cast<size_t>(descriptor.m_Operation)), site.inputs());
  return descriptor.m_Operation == armnn::BinaryOperation::SqDiff ? site.op("Mul", {y, y}) : y;
}

Value compare(const armnn::ComparisonDescriptor& descriptor, const Site& site) {
  constexpr std::array ops{"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"};
  const Value y = site.op(ops.at(static_cast<size_t>(descriptor.m_Operation)), site.inputs());
  return descriptor.m_Operation == armnn::ComparisonOperation::NotEqual ? site.op("Not", {y}) : y;
}

/// Storing the result as its slot says does all the work.
Value pass_on(const Site& site) { return site.input(); }

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddActivationLayer(const ActivationDescriptor& descriptor,
                                                const char* name) {
  return add_layer(this, {LayerType::Activation, descriptor}, name, 1,
                   std::bind_front(activate, descriptor));
}

IConnectableLayer* INetwork::AddElementwiseUnaryLayer(const ElementwiseUnaryDescriptor& descriptor,
                                                      const char* name) {
  return add_layer(this, {LayerType::ElementwiseUnary, descriptor}, name, 1,
                   std::bind_front(apply_unary, descriptor));
}

IConnectableLayer* INetwork::AddElementwiseBinaryLayer(
    const ElementwiseBinaryDescriptor& descriptor, const char* name) {
  return add_layer(this, {LayerType::ElementwiseBinary, descriptor}, name, 2,
                   std::bind_front(apply_binary, descriptor));
}

IConnectableLayer* INetwork::AddComparisonLayer(const ComparisonDescriptor& descriptor,
                                                const char* name) {
  return add_layer(this, {LayerType::Comparison, descriptor}, name, 2,
                   std::bind_front(compare, descriptor));
}

IConnectableLayer* INetwork::AddLogicalBinaryLayer(const LogicalBinaryDescriptor& descriptor,
                                                   const char* name) {
  const bool is_and = descriptor.m_Operation == LogicalBinaryOperation::LogicalAnd;
  return add_operator(this, {LayerType::LogicalBinary, descriptor}, name, 2, is_and ? "And" : "Or");
}

IConnectableLayer* INetwork::AddAdditionLayer(const char* name) {
  return add_operator(this, LayerType::Addition, name, 2, "Add");
}

IConnectableLayer* INetwork::AddDivisionLayer(const char* name) {
  return add_operator(this, LayerType::Division, name, 2, "Div");
}

IConnectableLayer* INetwork::AddMaximumLayer(const char* name) {
  return add_operator(this, LayerType::Maximum, name, 2, "Max");
}

IConnectableLayer* INetwork::AddMinimumLayer(const char* name) {
  return add_operator(this, LayerType::Minimum, name, 2, "Min");
}

IConnectableLayer* INetwork::AddMultiplicationLayer(const char* name) {
  return add_operator(this, LayerType::Multiplication, name, 2, "Mul");
}

IConnectableLayer* INetwork::AddSubtractionLayer(const char* name) {
  return add_operator(this, LayerType::Subtraction, name, 2, "Sub");
}

IConnectableLayer* INetwork::AddPreluLayer(const char* name) {
  return add_operator(this, LayerType::Prelu, name, 2, "PRelu");
}

IConnectableLayer* INetwork::AddEqualLayer(const char* name) {
  return AddComparisonLayer(ComparisonOperation::Equal, name);
}

IConnectableLayer* INetwork::AddGreaterLayer(const char* name) {
  return AddComparisonLayer(ComparisonOperation::Greater, name);
}

IConnectableLayer* INetwork::AddAbsLayer(const char* name) {
  return AddElementwiseUnaryLayer(UnaryOperation::Abs, name);
}

IConnectableLayer* INetwork::AddFloorLayer(const char* name) {
  return add_operator(this, LayerType::Floor, name, 1, "Floor");
}

IConnectableLayer* INetwork::AddRsqrtLayer(const char* name) {
  return AddElementwiseUnaryLayer(UnaryOperation::Rsqrt, name);
}

IConnectableLayer* INetwork::AddCastLayer(const char* name) {
  // It converts the stored numbers, whatever they stand for.
  return add_layer(this, LayerType::Cast, name, 1,
                   [](const Site& site) { return site.as_stored(site.operands[0]); });
}

IConnectableLayer* INetwork::AddQuantizeLayer(const char* name) {
  return add_layer(this, LayerType::Quantize, name, 1, pass_on);
}

IConnectableLayer* INetwork::AddDequantizeLayer(const char* name) {
  return add_layer(this, LayerType::Dequantize, name, 1, pass_on);
}

IConnectableLayer* INetwork::AddConvertFp16ToFp32Layer(const char* name) {
  return add_layer(this, LayerType::ConvertFp16ToFp32, name, 1, pass_on);
}

IConnectableLayer* INetwork::AddConvertFp32ToFp16Layer(const char* name) {
  const auto write = [](const Site& site) {
    return site.cast(site.input(), ulna::DataType::float16);
  };
  return add_layer(this, LayerType::ConvertFp32ToFp16, name, 1, write);
}

}  // namespace armnn

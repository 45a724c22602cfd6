// ONNX's operators as Arm NN's layers. Those that its own parser takes become what it makes of
// them.

#include <algorithm>
#include <limits>

#include "onnx_site.hpp"
#include "parsed_layers.hpp"
#include "support/values.hpp"

namespace ulna::compat {
namespace {

using OnnxNode = OnnxGraph::Node;

template <class T, size_t count>
const T* find_op(const std::pair<std::string_view, T> (&table)[count], std::string_view op) {
  const auto* found = std::ranges::find(table, op, &std::pair<std::string_view, T>::first);
  return found != std::end(table) ? &found->second : nullptr;
}

constexpr std::pair<std::string_view, armnn::BinaryOperation> onnx_binaries[] = {
    {"Add", armnn::BinaryOperation::Add},     {"Div", armnn::BinaryOperation::Div},
    {"Max", armnn::BinaryOperation::Maximum}, {"Min", armnn::BinaryOperation::Minimum},
    {"Mul", armnn::BinaryOperation::Mul},     {"Sub", armnn::BinaryOperation::Sub}};

constexpr std::pair<std::string_view, armnn::UnaryOperation> onnx_unaries[] = {
    {"Abs", armnn::UnaryOperation::Abs},
    {"Exp", armnn::UnaryOperation::Exp},
    {"Log", armnn::UnaryOperation::Log},
    {"Neg", armnn::UnaryOperation::Neg},
    {"Sqrt", armnn::UnaryOperation::Sqrt}};

class OnnxOperator : OnnxSite {
 public:
  using OnnxSite::OnnxSite;

  /// Null if it has no such form. `sum` is as for `add_onnx_product`.
  Slot* add(const OnnxNode*& sum) const {
    const auto is_plain = [&](const std::string& tensor) {
      const auto found = tensors_.file.types.find(tensor);
      return tensor.empty() || (found != tensors_.file.types.end() && plain_info(found->second));
    };
    if (node_.outputs.size() != 1 || !has_input(0) || !is_plain(node_.outputs[0]) ||
        !std::ranges::all_of(node_.inputs, is_plain)) {
      return nullptr;
    }
    if (Slot* moved = move(); moved != nullptr || result().dtype != DataType::float32) {
      return moved;
    }
    if (node_.op == "MatMul" || node_.op == "Gemm") {
      return add_onnx_product(tensors_, node_, sum);
    }
    Slot* computed = compute();
    return computed != nullptr ? computed : add_onnx_window(tensors_, node_);
  }

 private:
  unsigned int axis(int64_t absent) const {
    const int64_t given = integer("axis", absent);
    return given < 0 ? given + shape(0).rank() : given;
  }

  /// The operators that take integers too.
  Slot* move() const {
    const std::string& op = node_.op;
    if (op == "Identity" || (op == "Dropout" && !has_input(2))) {
      return operand(0);
    }
    if (op == "Reshape" || op == "Flatten" || op == "Squeeze" || op == "Unsqueeze") {
      return reshape(operand(0), result().shape, name());
    }
    if (op == "Shape" && node_.attributes.empty()) {
      return wire(network_.AddShapeLayer(name()), {operand(0)});
    }
    if (op == "Transpose" && shape(0).rank() > 0) {
      return transpose();
    }
    if (op == "Gather") {
      return gather();
    }
    return op == "Concat" ? concatenate() : nullptr;
  }

  Slot* transpose() const {
    Integers reversed = count_to(shape(0).rank());
    std::ranges::reverse(reversed);
    Sizes axes;
    for (const int64_t given : attribute("perm", reversed)) {
      axes.push_back(given < 0 ? given + shape(0).rank() : given);
    }
    return wire(
        network_.AddTransposeLayer(armnn::PermutationVector(axes.data(), axes.size()), name()),
        {operand(0)});
  }

  /// Backends expect indices of int32 that count from the start.
  Slot* gather() const {
    const Tensor* given = constant(1);
    Slot* indices = operand(1);
    if (given != nullptr) {
      const int64_t size = integers(shape(0)).at(axis(0));
      std::vector<int32_t> positions;
      for (const double index : support::real_values(*given, std::nullopt)) {
        if (index < static_cast<double>(-size) || index >= static_cast<double>(size)) {
          return nullptr;
        }
        positions.push_back(static_cast<int32_t>(index < 0 ? index + size : index));
      }
      indices = add_constant({positions.data(), given->shape()});
    }
    return wire(network_.AddGatherLayer(static_cast<int32_t>(integer("axis", 0)), name()),
                {operand(0), indices});
  }

  Slot* concatenate() const {
    std::vector<armnn::TensorShape> shapes;
    std::vector<Slot*> parts;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      shapes.push_back(to_armnn(shape(i)));
      parts.push_back(operand(i));
    }
    const auto origins =
        armnn::CreateDescriptorForConcatenation(shapes.begin(), shapes.end(), axis(0));
    return wire(network_.AddConcatLayer(origins, name()), parts);
  }

  Slot* compute() const {
    if (const auto* operation = find_op(onnx_binaries, node_.op)) {
      return node_.inputs.size() == 2 ? broadcast(*operation) : nullptr;
    }
    if (const auto* operation = find_op(onnx_unaries, node_.op)) {
      return wire(network_.AddElementwiseUnaryLayer(*operation, name()), {operand(0)});
    }
    if (const std::optional<armnn::ActivationDescriptor> d = activation()) {
      return wire(network_.AddActivationLayer(*d, name()), {operand(0)});
    }
    return node_.op == "Softmax" ? softmax() : nullptr;
  }

  /// Arm NN broadcasts only between tensors of one rank.
  Slot* broadcast(armnn::BinaryOperation operation) const {
    const auto widened = [&](size_t index) {
      Integers sizes = integers(shape(index));
      sizes.insert(sizes.begin(), std::max(result().shape.rank() - shape(index).rank(), 0), 1);
      return operand(index, Shape(sizes));
    };
    return wire(network_.AddElementwiseBinaryLayer(operation, name()), {widened(0), widened(1)});
  }

  std::optional<armnn::ActivationDescriptor> activation() const {
    using enum armnn::ActivationFunction;
    const std::pair<std::string_view, armnn::ActivationDescriptor> functions[] = {
        {"Elu", {Elu, real("alpha", 1)}},
        {"HardSwish", HardSwish},
        {"LeakyRelu", {LeakyReLu, real("alpha", 0.01)}},
        {"Relu", ReLu},
        {"Sigmoid", Sigmoid},
        {"Tanh", {TanH, 1, 1}}};
    if (const armnn::ActivationDescriptor* found = find_op(functions, node_.op)) {
      return *found;
    }
    return node_.op == "Clip" ? clip() : std::nullopt;
  }

  /// Its bounds are attributes before opset 11.
  std::optional<armnn::ActivationDescriptor> clip() const {
    const auto bound = [&](const char* key, size_t index, float absent) -> std::optional<float> {
      if (!has_input(index)) {
        return real(key, absent);
      }
      const Tensor* given = constant(index);
      return given != nullptr ? std::optional(given->values<float>()[0]) : std::nullopt;
    };
    constexpr float largest = std::numeric_limits<float>::max();
    const std::optional<float> min = bound("min", 1, -largest);
    const std::optional<float> max = bound("max", 2, largest);
    if (!min || !max || !(*min <= *max)) {
      return std::nullopt;
    }
    return {{armnn::ActivationFunction::BoundedReLu, *max, *min}};
  }

  /// Before opset 13, it works on all axes from its own on.
  Slot* softmax() const {
    const bool is_old = tensors_.file.opset < 13;
    armnn::SoftmaxDescriptor d;
    d.m_Axis = static_cast<int>(axis(is_old ? 1 : -1));
    if (is_old && std::any_of(shape(0).begin() + std::clamp(d.m_Axis + 1, 0, shape(0).rank()),
                              shape(0).end(), [](int64_t size) { return size > 1; })) {
      return nullptr;
    }
    return wire(network_.AddSoftmaxLayer(d, name()), {operand(0)});
  }
};

/// Each Add by the tensors that it alone reads, and once.
std::map<std::string, const OnnxNode*> sole_sums(const OnnxFile& file, const BoundModel& model) {
  std::map<std::string, const OnnxNode*> sums;
  for (const OnnxNode& node : file.nodes) {
    for (const std::string& name : node.inputs) {
      const bool is_sole = node.op == "Add" && !sums.contains(name);
      sums[name] = is_sole ? &node : nullptr;
    }
  }
  for (const Port& port : model.outputs) {
    sums.erase(port.name);
  }
  return sums;
}

}  // namespace

void add_onnx_layers(std::string_view file, const BoundModel& model, const ModelOptions& options,
                     Network& network) {
  OnnxTensors tensors{read_onnx_file(file, model, options), network};
  for (const Port& port : model.inputs) {
    tensors.slots[port.name] = &add_input(network, port);
  }
  std::map<std::string, const OnnxNode*> sums = sole_sums(tensors.file, model);
  std::set<const OnnxNode*> biases;
  for (const OnnxNode& node : tensors.file.nodes) {
    if (biases.contains(&node)) {
      continue;
    }
    const OnnxNode* sum = node.op == "MatMul" ? sums[node.outputs[0]] : nullptr;
    if (armnn::IOutputSlot* result = OnnxOperator(tensors, node).add(sum)) {
      tensors.slots[(sum != nullptr ? *sum : node).outputs[0]] = result;
      biases.insert(sum);
    } else {
      add_stand_in(tensors, node);
    }
  }
  for (const Port& port : model.outputs) {
    add_output(network, port, tensors.source(port.name));
  }
}

}  // namespace ulna::compat

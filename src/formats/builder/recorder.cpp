#include "formats/builder/recorder.hpp"

#include <cmath>
#include <utility>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/limits.hpp"
#include "formats/onnx/reader.hpp"

namespace ulna {
namespace {

/// The one that <ulna/graph_builder.hpp> promises.
constexpr int64_t builder_opset = 23;

constexpr std::string_view own_prefix = "ulna:";

/// Room for any shape, list of axes or sizes of a split.
constexpr size_t most_known_bytes = 4096;

bool might_give_a_shape(const Constant& constant) {
  return constant && constant.type().byte_size() <= most_known_bytes;
}

Shape parameter_shape(const Quantization& quantization) {
  return quantization.scales.size() == 1 ? Shape() : Shape{std::ssize(quantization.scales)};
}

}  // namespace

GraphBuilder::Recorder::Recorder(ModelOptions options)
    : options_(std::move(options)), draft_(builder_opset) {
  validate(options_.limits);
  onnx::refuse_signature(options_.signature);
}

const GraphBuilder::ValueState& GraphBuilder::Recorder::state_of(const Value& value) const {
  require(value && value.state_->owner == identity_, "a value is absent, or of another builder");
  return *value.state_;
}

void GraphBuilder::Recorder::check(const ValueState& state) const {
  if (state.type) {
    check_tensor_bytes(*state.type, options_.limits);
  }
  if (state.quantization && state.type) {
    check_quantization(*state.quantization, *state.type);
  }
}

GraphBuilder::Value GraphBuilder::Recorder::make_value(ValueState state) const {
  check(state);
  Value value;
  value.state_ = std::make_shared<ValueState>(std::move(state));
  return value;
}

std::string_view GraphBuilder::Recorder::fresh_name() {
  return draft_.keep(format("{}{}", own_prefix, tensor_count_++));
}

std::string_view GraphBuilder::Recorder::new_port_name(const std::string& name) {
  require(!name.empty() && !name.starts_with(own_prefix),
          "the name '{}' may not be empty, or start with '{}'", name, own_prefix);
  require(!port_names_.contains(name), "an input or output is named '{}' already", name);
  return draft_.keep(name);
}

void GraphBuilder::Recorder::add_port(std::string_view name, const ValueState& value) {
  port_names_.insert(name);
  // ONNX's annotation has no axis.
  if (value.type && value.quantization && value.quantization->scales.size() == 1) {
    const Value scale = constant(scales_of(*value.quantization), {});
    const Value zero_point = constant(zero_points_of(*value.quantization, value.type->dtype), {});
    draft_.add_annotation({name, scale.state_->name, zero_point.state_->name});
  }
}

GraphBuilder::Value GraphBuilder::Recorder::input(const std::string& name, const TensorType& type,
                                                  const std::optional<Quantization>& quantization,
                                                  const std::vector<int>& open_axes) {
  const std::string_view port = new_port_name(name);
  require(!contains(type.shape, Shape::open),
          "input '{}' has the shape {}; give a size to check with, and list the axis in open_axes",
          name, type.shape);
  Value value = make_value({identity_, port, type, quantization, {Argument{type}}});
  TensorType declared = type;
  for (const int axis : open_axes) {
    declared.shape[normalize_axis(axis, type.shape.rank())] = Shape::open;
  }
  has_open_axes_ |= !open_axes.empty();
  draft_.add_input(port, declared);
  add_port(port, *value.state_);
  return value;
}

GraphBuilder::Value GraphBuilder::Recorder::constant(
    const TensorView& tensor, const std::optional<Quantization>& quantization,
    const std::shared_ptr<const void>& owner) {
  const TensorType type = type_of(tensor);
  const size_t size = type.byte_size();
  require(tensor.data != nullptr || size == 0, "a constant has a null pointer for its data");
  ValueState state{identity_, fresh_name(), type, quantization};
  // One that is refused must not be copied or kept.
  check(state);
  const SharedBytes bytes =
      owner ? SharedBytes{{owner, tensor.data}, size} : onnx::copy_elements(tensor);
  const Constant elements = draft_.add_initializer(state.name, type, bytes);
  state.known = {Argument{type, might_give_a_shape(elements) ? elements : Constant()}};
  return make_value(std::move(state));
}

void GraphBuilder::Recorder::output(const std::string& name, const Value& value) {
  const std::string_view port = new_port_name(name);
  const ValueState& state = state_of(value);
  std::optional<TensorType> declared = state.type;
  if (declared && has_open_axes_) {
    declared->shape = filled(declared->shape.rank(), Shape::open);
  }
  onnx::NodeProto renaming = draft_.make_node(port, "Identity", {});
  renaming.inputs = {state.name};
  renaming.outputs = {port};
  draft_.add_node(std::move(renaming));
  draft_.add_output(port, declared);
  add_port(port, state);
}

std::vector<GraphBuilder::Value> GraphBuilder::Recorder::node(const std::string& op,
                                                              const std::vector<Value>& inputs,
                                                              const AttributeMap& attributes,
                                                              size_t output_count) {
  require(output_count > 0, "{} must have an output", op);
  check_limit("the outputs of an operator", static_cast<double>(output_count), "nodes",
              options_.limits.nodes);
  const std::string_view name =
      draft_.keep(layer_name.empty() ? format("{}_{}", op, node_count_) : layer_name);
  onnx::NodeProto node = draft_.make_node(name, op, attributes);
  for (const Value& input : inputs) {
    node.inputs.push_back(input ? state_of(input).name : "");
  }
  while (node.outputs.size() < output_count) {
    node.outputs.push_back(fresh_name());
  }

  std::vector<onnx::KnownValue> results = infer(node, inputs);
  std::vector<Value> values;
  values.reserve(output_count);
  for (size_t i = 0; i < output_count; ++i) {
    ValueState output{identity_, node.outputs[i], std::nullopt, std::nullopt,
                      std::move(results[i])};
    for (Argument& part : output.known) {
      // Evaluated now, so that a fault in it is this call's.
      part.constant =
          might_give_a_shape(part.constant) ? Constant::copied(part.constant.read()) : Constant();
    }
    if (output.known.size() == 1) {
      output.type = output.known[0].type;
    }
    values.push_back(make_value(std::move(output)));
  }
  draft_.add_node(std::move(node));
  ++node_count_;
  return values;
}

std::vector<onnx::KnownValue> GraphBuilder::Recorder::infer(
    const onnx::NodeProto& node, const std::vector<Value>& inputs) const {
  std::vector<onnx::KnownValue> operands;
  operands.reserve(inputs.size());
  for (const Value& input : inputs) {
    operands.push_back(input ? input.state_->known : onnx::KnownValue());
    if (input && operands.back().empty()) {
      return std::vector<onnx::KnownValue>(node.outputs.size());
    }
  }
  return with_context("GraphBuilder", [&] { return draft_.try_node(node, operands, options_); });
}

GraphBuilder::Value GraphBuilder::Recorder::with_quantization(
    const Value& value, const Quantization& quantization) const {
  ValueState state = state_of(value);
  state.quantization = quantization;
  return make_value(std::move(state));
}

std::shared_ptr<const Program> GraphBuilder::Recorder::build() const {
  return draft_.to_program(options_);
}

void check_quantization(const Quantization& quantization, const TensorType& type) {
  const auto& [scales, zero_points, axis] = quantization;
  require(is_integer(type.dtype), "a tensor of {} cannot be quantised", type.dtype);
  require(!scales.empty() && scales.size() == zero_points.size(),
          "a quantisation has {} scales and {} zero points", scales.size(), zero_points.size());
  require(scales.size() == 1 ||
              std::ssize(scales) == type.shape[normalize_axis(axis, type.shape.rank())],
          "{} scales do not fit axis {} of {}", scales.size(), axis, type.shape);
  for (size_t i = 0; i < scales.size(); ++i) {
    require(std::isfinite(scales[i]) && scales[i] > 0, "a scale is {}", scales[i]);
    require(zero_points[i] >= lowest(type.dtype) && zero_points[i] <= highest(type.dtype),
            "the zero point {} is not a {}", zero_points[i], type.dtype);
  }
}

Tensor scales_of(const Quantization& quantization) {
  return copy_of({quantization.scales.data(), parameter_shape(quantization)});
}

Tensor zero_points_of(const Quantization& quantization, DataType dtype) {
  Tensor tensor(dtype, parameter_shape(quantization));
  for (int64_t i = 0; i < tensor.shape().count(); ++i) {
    set_integer(tensor, i, quantization.zero_points.at(i));
  }
  return tensor;
}

}  // namespace ulna

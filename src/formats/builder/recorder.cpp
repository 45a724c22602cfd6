#include "formats/builder/recorder.hpp"

#include <algorithm>
#include <cmath>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/limits.hpp"
#include "formats/formats.hpp"
#include "lowering/segment.hpp"

namespace ulna {
namespace {

constexpr const char* builder_name = "GraphBuilder";
constexpr std::string_view own_prefix = "ulna:";

/// Room for any shape, list of axes or sizes of a split.
constexpr size_t most_known_bytes = 4096;

Shape parameter_shape(const Quantization& quantization) {
  return quantization.scales.size() == 1 ? Shape() : Shape{std::ssize(quantization.scales)};
}

}  // namespace

GraphBuilder::Recorder::Recorder(ModelOptions options) : options_(std::move(options)) {
  validate(options_.limits);
}

const GraphBuilder::ValueState& GraphBuilder::Recorder::state_of(const Value& value) const {
  require(value && value.state_->owner == identity_, "a value is absent, or of another builder");
  return *value.state_;
}

GraphBuilder::Value GraphBuilder::Recorder::make_value(ValueState state) const {
  if (state.type) {
    check_tensor_bytes(*state.type, options_.limits);
  }
  if (state.quantization && state.type) {
    check_quantization(*state.quantization, *state.type);
  }
  Value value;
  value.state_ = std::make_shared<ValueState>(std::move(state));
  return value;
}

std::string GraphBuilder::Recorder::fresh_name() {
  return format("{}{}", own_prefix, tensor_count_++);
}

void GraphBuilder::Recorder::check_port_name(const std::string& name) const {
  require(!name.empty() && !name.starts_with(own_prefix),
          "the name '{}' may not be empty, or start with '{}'", name, own_prefix);
  require(!port_names_.contains(name), "an input or output is named '{}' already", name);
}

/// ONNX's annotation has no axis.
void GraphBuilder::Recorder::annotate(const std::string& name, const ValueState& value) {
  port_names_.insert(name);
  if (value.type && value.quantization && value.quantization->scales.size() == 1) {
    const Value scale = constant(scales_of(*value.quantization), {});
    const Value zero_point = constant(zero_points_of(*value.quantization, value.type->dtype), {});
    onnx::add_annotation(graph_, name, scale.state_->name, zero_point.state_->name);
  }
}

GraphBuilder::Value GraphBuilder::Recorder::input(const std::string& name, const TensorType& type,
                                                  const std::optional<Quantization>& quantization,
                                                  const std::vector<int>& open_axes) {
  check_port_name(name);
  require(!contains(type.shape, Shape::open),
          "input '{}' has the shape {}; give a size to check with, and list the axis in open_axes",
          name, type.shape);
  Value value = make_value({identity_, name, type, quantization});
  TensorType declared = type;
  for (const int axis : open_axes) {
    declared.shape[normalize_axis(axis, type.shape.rank())] = Shape::open;
  }
  has_open_axes_ |= !open_axes.empty();
  onnx::add_input(graph_, name, declared);
  annotate(name, *value.state_);
  return value;
}

GraphBuilder::Value GraphBuilder::Recorder::constant(
    const TensorView& tensor, const std::optional<Quantization>& quantization) {
  const size_t bytes = type_of(tensor).byte_size();
  require(tensor.data != nullptr || bytes == 0, "a constant has a null pointer for its data");
  Value value =
      make_value({identity_, fresh_name(), type_of(tensor), quantization,
                  bytes <= most_known_bytes ? std::optional(copy_of(tensor)) : std::nullopt});
  onnx::add_initializer(graph_, value.state_->name, tensor);
  return value;
}

void GraphBuilder::Recorder::output(const std::string& name, const Value& value) {
  check_port_name(name);
  const ValueState& state = state_of(value);
  std::optional<TensorType> declared = state.type;
  if (declared && has_open_axes_) {
    declared->shape = filled(declared->shape.rank(), Shape::open);
  }
  onnx::add_node(graph_, {name, "Identity", {state.name}, {name}, {}});
  onnx::add_output(graph_, name, declared);
  annotate(name, state);
}

std::vector<GraphBuilder::Value> GraphBuilder::Recorder::node(const std::string& op,
                                                              const std::vector<Value>& inputs,
                                                              const AttributeMap& attributes,
                                                              size_t output_count) {
  require(output_count > 0, "{} must have an output", op);
  check_limit("the outputs of an operator", static_cast<double>(output_count), "nodes",
              options_.limits.nodes);
  const std::string name = layer_name.empty() ? format("{}_{}", op, node_count_) : layer_name;
  onnx::NewNode node{name, op, {}, {}, attributes};
  for (const Value& input : inputs) {
    node.inputs.push_back(input ? state_of(input).name : "");
  }
  std::vector<ValueState> outputs;
  for (size_t i = 0; i < output_count; ++i) {
    outputs.push_back({identity_, node.outputs.emplace_back(fresh_name()), std::nullopt});
  }
  const auto has_type = [](const Value& input) { return !input || input.type(); };
  if (std::all_of(inputs.begin(), inputs.end(), has_type)) {
    infer(node, inputs, outputs);
  }
  onnx::add_node(graph_, node);
  domains_.insert(node.domain());
  ++node_count_;

  std::vector<Value> values;
  values.reserve(outputs.size());
  for (ValueState& output : outputs) {
    values.push_back(make_value(std::move(output)));
  }
  return values;
}

void GraphBuilder::Recorder::infer(const onnx::NewNode& node, const std::vector<Value>& inputs,
                                   std::vector<ValueState>& outputs) const {
  std::string graph;
  std::set<std::string> declared;
  for (const Value& input : inputs) {
    const ValueState* state = input.state_.get();
    if (state == nullptr || !state->type || !declared.insert(state->name).second) {
      continue;
    }
    if (state->elements) {
      onnx::add_initializer(graph, state->name, *state->elements);
    } else {
      onnx::add_input(graph, state->name, *state->type);
    }
  }
  onnx::add_node(graph, node);
  for (const std::string& output : node.outputs) {
    // Any type will do. With none, the reader would lower the node too, to find it.
    onnx::add_output(graph, output, TensorType());
  }
  const auto program =
      read_model(builder_name, copy_bytes(onnx::model_of(graph, {node.domain()})), options_);
  const Segment segment =
      with_context(builder_name, [&] { return lower_main(*program, program->default_shapes); });
  for (size_t i = 0; i < outputs.size() && !segment.links.snapshot; ++i) {
    const ulna::Value result = segment.graph->outputs[i];
    outputs[i].type = result.type();
    if (result.constant() && result.type().byte_size() <= most_known_bytes) {
      outputs[i].elements = copy_of(result.constant().read());
    }
  }
}

GraphBuilder::Value GraphBuilder::Recorder::with_quantization(
    const Value& value, const Quantization& quantization) const {
  ValueState state = state_of(value);
  state.quantization = quantization;
  return make_value(std::move(state));
}

Model GraphBuilder::Recorder::build() const {
  const std::string bytes = onnx::model_of(graph_, domains_);
  return Model::from_bytes(std::as_bytes(std::span(bytes)), options_);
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

#include <ulna/graph_builder.hpp>

#include "base/error.hpp"
#include "formats/builder/recorder.hpp"

namespace ulna {

const std::optional<TensorType>& GraphBuilder::Value::type() const {
  require(state_ != nullptr, "a required value is absent");
  return state_->type;
}

const std::optional<Quantization>& GraphBuilder::Value::quantization() const {
  require(state_ != nullptr, "a required value is absent");
  return state_->quantization;
}

GraphBuilder::GraphBuilder(const ModelOptions& options)
    : recorder_(std::make_unique<Recorder>(options)) {}
GraphBuilder::GraphBuilder(GraphBuilder&& other) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&& other) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

GraphBuilder::Value GraphBuilder::input(const std::string& name, const TensorType& type,
                                        const std::optional<Quantization>& quantization,
                                        const std::vector<int>& open_axes) {
  return recorder_->input(name, type, quantization, open_axes);
}

GraphBuilder::Value GraphBuilder::constant(const TensorView& tensor,
                                           const std::optional<Quantization>& quantization) {
  return recorder_->constant(tensor, quantization);
}

GraphBuilder::Value GraphBuilder::constant(const TensorView& tensor,
                                           const std::optional<Quantization>& quantization,
                                           const std::shared_ptr<const void>& owner) {
  return recorder_->constant(tensor, quantization, owner);
}

void GraphBuilder::output(const std::string& name, const Value& value) {
  recorder_->output(name, value);
}

void GraphBuilder::set_layer_name(const std::string& name) { recorder_->layer_name = name; }

GraphBuilder::Value GraphBuilder::op(const std::string& name, const std::vector<Value>& inputs,
                                     const AttributeMap& attributes) {
  return op(name, inputs, attributes, 1)[0];
}

std::vector<GraphBuilder::Value> GraphBuilder::op(const std::string& name,
                                                  const std::vector<Value>& inputs,
                                                  const AttributeMap& attributes,
                                                  size_t output_count) {
  return recorder_->node(name, inputs, attributes, output_count);
}

GraphBuilder::Value GraphBuilder::quantize(const Value& x, DataType dtype,
                                           const Quantization& quantization) {
  const std::optional<TensorType>& type = x.type();
  require(type.has_value(), "a value whose shape only a run can tell is quantised with op()");
  check_quantization(quantization, {dtype, type.value_or(TensorType()).shape});
  const Value stored = op("QuantizeLinear",
                          {dequantize(x), constant(scales_of(quantization)),
                           constant(zero_points_of(quantization, dtype))},
                          {{"axis", quantization.axis}});
  return recorder_->with_quantization(stored, quantization);
}

GraphBuilder::Value GraphBuilder::dequantize(const Value& x) {
  if (!x) {
    return x;
  }
  const std::optional<TensorType>& type = x.type();
  const std::optional<Quantization>& quantization = x.quantization();
  if (!type || !quantization) {
    return x;
  }
  return op(
      "DequantizeLinear",
      {x, constant(scales_of(*quantization)), constant(zero_points_of(*quantization, type->dtype))},
      {{"axis", quantization->axis}});
}

Model GraphBuilder::build() const { return Model(recorder_->build()); }

}  // namespace ulna

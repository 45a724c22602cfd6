#pragma once

#include <set>
#include <string>

#include <ulna/graph_builder.hpp>

#include "formats/builder/onnx_writer.hpp"

namespace ulna {

struct GraphBuilder::ValueState {
  /// Tells the builder that made it, also once that is gone.
  std::shared_ptr<const void> owner;
  std::string name;
  std::optional<TensorType> type;
  std::optional<Quantization> quantization{};
  /// Where they are known and few enough that a shape might depend on them.
  std::optional<Tensor> elements{};
};

/// Keeps the ONNX graph so far, and checks each new node by lowering it alone.
class [[gnu::visibility("hidden")]] GraphBuilder::Recorder {
 public:
  explicit Recorder(ModelOptions options);

  Value input(const std::string& name, const TensorType& type,
              const std::optional<Quantization>& quantization, const std::vector<int>& open_axes);
  Value constant(const TensorView& tensor, const std::optional<Quantization>& quantization);
  void output(const std::string& name, const Value& value);
  std::vector<Value> node(const std::string& op, const std::vector<Value>& inputs,
                          const AttributeMap& attributes, size_t output_count);

  /// The same tensor, to be read as quantised.
  Value with_quantization(const Value& value, const Quantization& quantization) const;

  Model build() const;

  std::string layer_name;

 private:
  const ValueState& state_of(const Value& value) const;
  Value make_value(ValueState state) const;
  std::string fresh_name();
  void check_port_name(const std::string& name) const;
  void annotate(const std::string& name, const ValueState& value);
  void infer(const onnx::NewNode& node, const std::vector<Value>& inputs,
             std::vector<ValueState>& outputs) const;

  ModelOptions options_;
  std::shared_ptr<const void> identity_ = std::make_shared<int>();
  std::string graph_;
  std::set<std::string> domains_;
  std::set<std::string> port_names_;
  int64_t tensor_count_ = 0;
  int64_t node_count_ = 0;
  bool has_open_axes_ = false;
};

/// Refuses scales and zero points that do not fit a tensor of this type.
void check_quantization(const Quantization& quantization, const TensorType& type);

/// As ONNX takes them: scalars, or one for each index along the axis.
Tensor scales_of(const Quantization& quantization);
Tensor zero_points_of(const Quantization& quantization, DataType dtype);

}  // namespace ulna

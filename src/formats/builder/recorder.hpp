#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <ulna/graph_builder.hpp>

#include "formats/builder/draft.hpp"

namespace ulna {

struct GraphBuilder::ValueState {
  /// Tells the builder that made it, also once that is gone.
  std::shared_ptr<const void> owner;
  /// The text belongs to that builder.
  std::string_view name;
  std::optional<TensorType> type;
  std::optional<Quantization> quantization{};
  /// With its elements, where they are known and few enough that a shape might depend on them.
  onnx::KnownValue known{};
};

/// Checks each call and adds it to the draft. It names the values, and knows their types.
class [[gnu::visibility("hidden")]] GraphBuilder::Recorder {
 public:
  explicit Recorder(ModelOptions options);

  Value input(const std::string& name, const TensorType& type,
              const std::optional<Quantization>& quantization, const std::vector<int>& open_axes);
  /// Without an owner, the elements are copied.
  Value constant(const TensorView& tensor, const std::optional<Quantization>& quantization,
                 const std::shared_ptr<const void>& owner = nullptr);
  void output(const std::string& name, const Value& value);
  std::vector<Value> node(const std::string& op, const std::vector<Value>& inputs,
                          const AttributeMap& attributes, size_t output_count);

  /// The same tensor, to be read as quantised.
  Value with_quantization(const Value& value, const Quantization& quantization) const;

  std::shared_ptr<const Program> build() const;

  std::string layer_name;

 private:
  const ValueState& state_of(const Value& value) const;
  void check(const ValueState& state) const;
  Value make_value(ValueState state) const;
  std::string_view fresh_name();
  std::string_view new_port_name(const std::string& name);
  void add_port(std::string_view name, const ValueState& value);
  std::vector<onnx::KnownValue> infer(const onnx::NodeProto& node, const std::vector<Value>& inputs)
      const;

  ModelOptions options_;
  std::shared_ptr<const void> identity_ = std::make_shared<int>();
  onnx::Draft draft_;
  std::set<std::string_view> port_names_;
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

#pragma once

#include <armnn/Tensor.hpp>
#include <functional>

#include <ulna/graph_builder.hpp>

#include "conversions.hpp"
#include "errors.hpp"

namespace ulna::compat {

using Value = GraphBuilder::Value;
using Values = std::vector<Value>;
using Integers = std::vector<int64_t>;

/// Where one of Arm NN's layers is being written. It computes in real numbers, and its results are
/// then stored as its output slots say.
struct Site {
  GraphBuilder& graph;
  /// As they are stored: those of the input slots, and then the layer's own constants.
  Values operands;
  /// Absent where the application has set none.
  std::vector<std::optional<armnn::TensorInfo>> outputs;

  /// An operand as float32, or as it is if it holds plain integers. Absent if there is none.
  Value input(size_t index = 0) const;
  Values inputs() const;
  Shape shape(size_t index = 0) const;
  const armnn::TensorInfo& output(size_t index = 0) const;

  /// The operand at this index, where integers count steps of the product of the two's scales.
  Value bias(size_t index, const Value& x, const Value& weights) const;
  /// The same with steps of `factor` times the scales of the weights.
  Value bias(size_t index, float factor, const Value& weights) const;

  /// What these numbers would stand for, if they were stored in the first output.
  Value as_stored(const Value& numbers) const;

  Value op(const std::string& name, const Values& inputs,
           const AttributeMap& attributes = {}) const;
  Value real(const Value& stored) const;
  Value cast(const Value& x, DataType dtype) const;
  Value scalar(float value) const;
  Value list(const Integers& values) const;
  Value scaled(const Value& x, float factor) const;
  Value slice(const Value& x, const Integers& starts, const Integers& ends) const;
};

/// Writes a layer, and gives a result for each output slot.
using LayerDefinition = std::function<Values(const Site& site)>;

TensorType type_of(const Value& value);

template <class Container>
Integers integers(const Container& values) {
  return {std::begin(values), std::end(values)};
}

/// 0, 1, 2 and so on.
Integers count_to(int64_t count);

bool is_channels_first(armnn::DataLayout layout);
ImageLayout to_ulna(armnn::DataLayout layout);

/// Moves the channels from the second axis to the last, and back.
Value to_channels_last(const Site& site, const Value& x);
Value to_channels_first(const Site& site, const Value& x);

}  // namespace ulna::compat

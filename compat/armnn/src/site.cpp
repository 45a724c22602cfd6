#include "site.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace ulna::compat {

Value Site::input(size_t index) const {
  return index < operands.size() && operands[index] ? real(operands[index]) : Value();
}

Values Site::inputs() const {
  Values values;
  for (const Value& operand : operands) {
    values.push_back(real(operand));
  }
  return values;
}

Shape Site::shape(size_t index) const { return type_of(operands.at(index)).shape; }

const armnn::TensorInfo& Site::output(size_t index) const {
  const std::optional<armnn::TensorInfo>& info = outputs.at(index);
  if (!info) {
    raise<armnn::LayerValidationException>("output slot {} needs a TensorInfo", index);
  }
  return *info;
}

Value Site::bias(size_t index, const Value& x, const Value& weights) const {
  const std::optional<Quantization>& quantization = x.quantization();
  return bias(index, quantization ? quantization->scales[0] : 1, weights);
}

Value Site::bias(size_t index, float factor, const Value& weights) const {
  Value given = input(index);
  const std::optional<Quantization>& quantization = weights.quantization();
  if (!given || !quantization || type_of(given).dtype == DataType::float32) {
    return given;
  }
  std::vector<float> scales = quantization->scales;
  for (float& scale : scales) {
    scale *= factor;
  }
  const Shape shape = scales.size() == 1 ? Shape() : Shape{std::ssize(scales)};
  const Value steps = graph.constant({scales.data(), shape});
  if (type_of(given).dtype == DataType::int64) {
    return op("Mul", {cast(given, DataType::float32), steps});
  }
  return op("DequantizeLinear", {given, steps}, {{"axis", 0}});
}

Value Site::as_stored(const Value& numbers) const {
  if (!output().IsQuantized()) {
    return cast(numbers, to_ulna(output().GetDataType()));
  }
  const Value offset = scalar(static_cast<float>(output().GetQuantizationOffset()));
  const Value steps = op("Sub", {cast(numbers, DataType::float32), offset});
  return scaled(steps, output().GetQuantizationScale());
}

Value Site::op(const std::string& name, const Values& inputs,
               const AttributeMap& attributes) const {
  return graph.op(name, inputs, attributes);
}

Value Site::real(const Value& stored) const {
  const Value value = graph.dequantize(stored);
  return type_of(value).dtype == DataType::float16 ? cast(value, DataType::float32) : value;
}

Value Site::cast(const Value& x, DataType dtype) const {
  // ONNX's number for each DataType.
  constexpr std::array codes{9, 3, 2, 5, 4, 6, 12, 7, 13, 10, 1, 11, 16};
  return op("Cast", {x}, {{"to", codes.at(static_cast<size_t>(dtype))}});
}

Value Site::scalar(float value) const { return graph.constant({&value, {}}); }

Value Site::list(const Integers& values) const {
  return graph.constant({values.data(), {std::ssize(values)}});
}

Value Site::scaled(const Value& x, float factor) const {
  return factor == 1 ? x : op("Mul", {x, scalar(factor)});
}

Value Site::slice(const Value& x, const Integers& starts, const Integers& ends) const {
  return op("Slice", {x, list(starts), list(ends)});
}

TensorType type_of(const Value& value) {
  const std::optional<TensorType>& type = value.type();
  if (!type) {
    not_covered("a layer after one whose axes or shape only a run can tell");
  }
  return *type;
}

Integers count_to(int64_t count) {
  Integers values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

bool is_channels_first(armnn::DataLayout layout) {
  return layout == armnn::DataLayout::NCHW || layout == armnn::DataLayout::NCDHW;
}

ImageLayout to_ulna(armnn::DataLayout layout) {
  return is_channels_first(layout) ? ImageLayout::channels_first : ImageLayout::channels_last;
}

Value to_channels_last(const Site& site, const Value& x) {
  Integers axes = count_to(std::max(2, type_of(x).shape.rank()));
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return site.graph.transpose(x, axes);
}

Value to_channels_first(const Site& site, const Value& x) {
  Integers axes = count_to(std::max(2, type_of(x).shape.rank()));
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return site.graph.transpose(x, axes);
}

}  // namespace ulna::compat

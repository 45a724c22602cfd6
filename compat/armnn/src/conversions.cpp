#include "conversions.hpp"

#include "errors.hpp"

namespace ulna::compat {
namespace {

constexpr std::pair<armnn::DataType, DataType> data_types[] = {
    {armnn::DataType::Float16, DataType::float16}, {armnn::DataType::Float32, DataType::float32},
    {armnn::DataType::QAsymmU8, DataType::uint8},  {armnn::DataType::QAsymmS8, DataType::int8},
    {armnn::DataType::QSymmS8, DataType::int8},    {armnn::DataType::QSymmS16, DataType::int16},
    {armnn::DataType::Signed32, DataType::int32},  {armnn::DataType::Signed64, DataType::int64},
    {armnn::DataType::Boolean, DataType::boolean}};

armnn::DataType armnn_type(DataType dtype) {
  for (const auto& [theirs, ours] : data_types) {
    if (ours == dtype) {
      return theirs;
    }
  }
  not_covered(format("a tensor of {} in Arm NN's API", to_string(dtype)));
}

}  // namespace

DataType to_ulna(armnn::DataType type) {
  for (const auto& [theirs, ours] : data_types) {
    if (theirs == type) {
      return ours;
    }
  }
  not_covered(format("the data type {}", static_cast<int>(type)));
}

Shape to_ulna(const armnn::TensorShape& shape) {
  Shape result;
  for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
    result.push_back(shape[axis]);
  }
  return result;
}

TensorType type_of(const armnn::TensorInfo& info) {
  return {to_ulna(info.GetDataType()), to_ulna(info.GetShape())};
}

std::optional<Quantization> quantization_of(const armnn::TensorInfo& info) {
  if (!info.IsQuantized()) {
    return std::nullopt;
  }
  if (!info.HasMultipleQuantizationScales()) {
    return Quantization{{info.GetQuantizationScale()}, {info.GetQuantizationOffset()}};
  }
  if (!info.GetQuantizationDim()) {
    throw armnn::InvalidArgumentException("a tensor with several scales needs their dimension");
  }
  const std::vector<float> scales = info.GetQuantizationScales();
  return Quantization{scales, std::vector<int32_t>(scales.size()),
                      static_cast<int>(info.GetQuantizationDim().value())};
}

Sizes sizes_of(const armnn::TensorShape& shape) {
  const Shape sizes = to_ulna(shape);
  return {sizes.begin(), sizes.end()};
}

armnn::TensorShape shape_with(const Sizes& sizes) {
  return {static_cast<unsigned int>(sizes.size()), sizes.data()};
}

bool is_complete(const armnn::TensorShape& shape) {
  return shape.GetNumDimensions() > 0 && shape.AreAllDimensionsSpecified();
}

armnn::TensorShape to_armnn(const Shape& shape) {
  return shape_with(shape.rank() == 0 ? Sizes{1} : Sizes(shape.begin(), shape.end()));
}

armnn::TensorInfo to_armnn(const TensorType& type,
                           const std::optional<Quantization>& quantization) {
  armnn::TensorInfo info(to_armnn(type.shape), armnn_type(type.dtype));
  if (quantization) {
    info.SetQuantizationScales(quantization->scales);
    info.SetQuantizationOffset(quantization->zero_points.at(0));
  }
  if (quantization && quantization->scales.size() > 1) {
    info.SetQuantizationDim(quantization->axis);
  }
  return info;
}

}  // namespace ulna::compat

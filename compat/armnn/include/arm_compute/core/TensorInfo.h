#pragma once

#include <arm_compute/core/Types.h>

#include <ulna/tensor.hpp>

namespace arm_compute {

/// Tensors are dense: there is no padding.
class TensorInfo {
 public:
  TensorInfo() = default;
  TensorInfo(TensorShape shape, size_t channels, DataType type, QuantizationInfo quantization = {})
      : shape_(std::move(shape)), type_(type), quantization_(std::move(quantization)) {
    if (channels != 1) {
      throw std::runtime_error("elements have one channel here; see docs/from-arm-nn.md");
    }
  }
  TensorInfo(TensorShape shape, Format format) : TensorInfo(std::move(shape), 1, type_of(format)) {}
  TensorInfo(unsigned int width, unsigned int height, Format format)
      : TensorInfo(TensorShape(width, height), format) {}

  const TensorShape& tensor_shape() const { return shape_; }
  size_t num_dimensions() const { return shape_.num_dimensions(); }
  size_t dimension(size_t axis) const { return shape_[axis]; }
  DataType data_type() const { return type_; }
  size_t element_size() const { return ulna::size_of(ulna_type()); }
  /// In bytes.
  size_t total_size() const { return shape_.total_size() * element_size(); }
  QuantizationInfo quantization_info() const { return quantization_; }
  /// Whether its tensor has no memory yet.
  bool is_resizable() const { return is_resizable_; }

 private:
  friend class CLTensorAllocator;

  static DataType type_of(Format format) {
    using enum DataType;
    constexpr DataType types[] = {U8, S16, U16, S32, U32, F16, F32};
    return types[static_cast<int>(format)];
  }

  ulna::DataType ulna_type() const {
    using enum ulna::DataType;
    constexpr ulna::DataType types[] = {uint8,  int8,  int8,    uint8,   int8,   int8,
                                        uint16, int16, int16,   uint16,  uint32, int32,
                                        uint64, int64, float16, float32, float64};
    return types[static_cast<int>(type_)];
  }

  ulna::TensorInfo to_ulna() const {
    ulna::TensorInfo info{
        .name = "CLTensor", .dtype = ulna_type(), .shape = {}, .quantization = {}};
    const std::vector<float>& scales = quantization_.scale();
    int channel_axis = -1;
    for (size_t axis = shape_.given_rank_; axis-- > 0;) {
      if (channel_axis < 0 && shape_[axis] == scales.size()) {
        channel_axis = info.shape.rank();
      }
      info.shape.push_back(static_cast<int64_t>(shape_[axis]));
    }
    if (!scales.empty()) {
      std::vector<int32_t> offsets = quantization_.offset();
      offsets.resize(scales.size());
      info.quantization = {scales, offsets, channel_axis};
    }
    return info;
  }

  TensorShape shape_;
  DataType type_ = DataType::F32;
  QuantizationInfo quantization_;
  bool is_resizable_ = true;
};

using ITensorInfo = TensorInfo;

}  // namespace arm_compute

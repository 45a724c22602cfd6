#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include <armnn/Exceptions.hpp>
#include <armnn/Optional.hpp>
#include <armnn/Types.hpp>

namespace armnn {

class TensorShape {
 public:
  TensorShape() = default;
  explicit TensorShape(unsigned int rank, bool areSpecified = true);
  explicit TensorShape(Dimensionality dimensionality);
  TensorShape(unsigned int rank, const unsigned int* sizes, const bool* areSpecified = nullptr);
  TensorShape(std::initializer_list<unsigned int> sizes);
  TensorShape(std::initializer_list<unsigned int> sizes, std::initializer_list<bool> areSpecified);

  unsigned int operator[](unsigned int axis) const { return sizes_[checked(axis)]; }
  unsigned int& operator[](unsigned int axis) { return sizes_[checked(axis)]; }

  unsigned int GetNumDimensions() const { return rank_; }
  /// Sizes that are not specified count as 1.
  unsigned int GetNumElements() const;
  Dimensionality GetDimensionality() const { return dimensionality_; }
  bool GetDimensionSpecificity(unsigned int axis) const { return !is_open_[checked(axis)]; }
  bool AreAllDimensionsSpecified() const;
  void SetDimensionSize(unsigned int axis, unsigned int size);

  bool operator==(const TensorShape& other) const;
  bool operator!=(const TensorShape& other) const { return !(*this == other); }

 private:
  unsigned int checked(unsigned int axis) const;

  unsigned int rank_ = 0;
  unsigned int sizes_[MaxNumOfTensorDimensions] = {};
  bool is_open_[MaxNumOfTensorDimensions] = {};
  Dimensionality dimensionality_ = Dimensionality::Specified;
};

class TensorInfo {
 public:
  TensorInfo() = default;
  TensorInfo(const TensorShape& shape, DataType type, float scale = 1, int32_t offset = 0,
             bool isConstant = false)
      : shape_(shape), type_(type), scales_{scale}, offset_(offset), is_constant_(isConstant) {}
  TensorInfo(unsigned int rank, const unsigned int* sizes, DataType type, float scale = 1,
             int32_t offset = 0, bool isConstant = false)
      : TensorInfo(TensorShape(rank, sizes), type, scale, offset, isConstant) {}
  TensorInfo(const TensorShape& shape, DataType type, std::vector<float> scales, unsigned int axis,
             bool isConstant = false)
      : shape_(shape),
        type_(type),
        scales_(std::move(scales)),
        axis_(axis),
        is_constant_(isConstant) {}
  TensorInfo(unsigned int rank, const unsigned int* sizes, DataType type, std::vector<float> scales,
             unsigned int axis, bool isConstant = false)
      : TensorInfo(TensorShape(rank, sizes), type, std::move(scales), axis, isConstant) {}

  const TensorShape& GetShape() const { return shape_; }
  TensorShape& GetShape() { return shape_; }
  void SetShape(const TensorShape& shape) { shape_ = shape; }
  unsigned int GetNumDimensions() const { return shape_.GetNumDimensions(); }
  unsigned int GetNumElements() const { return shape_.GetNumElements(); }
  unsigned int GetNumBytes() const;

  DataType GetDataType() const { return type_; }
  void SetDataType(DataType type) { type_ = type; }
  bool IsConstant() const { return is_constant_; }
  void SetConstant(bool isConstant = true) { is_constant_ = isConstant; }

  bool IsQuantized() const;
  bool HasMultipleQuantizationScales() const { return scales_.size() > 1; }
  bool HasPerAxisQuantization() const { return scales_.size() > 1 || axis_.has_value(); }
  float GetQuantizationScale() const { return scales_.empty() ? 1 : scales_[0]; }
  void SetQuantizationScale(float scale) { scales_ = {scale}; }
  std::vector<float> GetQuantizationScales() const { return scales_; }
  void SetQuantizationScales(const std::vector<float>& scales) { scales_ = scales; }
  int32_t GetQuantizationOffset() const { return offset_; }
  void SetQuantizationOffset(int32_t offset) { offset_ = offset; }
  Optional<unsigned int> GetQuantizationDim() const { return axis_; }
  void SetQuantizationDim(const Optional<unsigned int>& axis) { axis_ = axis; }

  /// Whether the same stored number means the same in both.
  bool IsTypeSpaceMatch(const TensorInfo& other) const;
  bool operator==(const TensorInfo& other) const;
  bool operator!=(const TensorInfo& other) const { return !(*this == other); }

 private:
  TensorShape shape_;
  DataType type_ = DataType::Float32;
  std::vector<float> scales_;
  int32_t offset_ = 0;
  Optional<unsigned int> axis_;
  bool is_constant_ = false;
};

/// A description, and the caller's memory.
template <class Pointer>
class BaseTensor {
 public:
  BaseTensor() = default;
  BaseTensor(const TensorInfo& info, Pointer memory) : info_(info), memory_(memory) {}

  const TensorInfo& GetInfo() const { return info_; }
  TensorInfo& GetInfo() { return info_; }
  const TensorShape& GetShape() const { return info_.GetShape(); }
  TensorShape& GetShape() { return info_.GetShape(); }
  DataType GetDataType() const { return info_.GetDataType(); }
  unsigned int GetNumDimensions() const { return info_.GetNumDimensions(); }
  unsigned int GetNumElements() const { return info_.GetNumElements(); }
  unsigned int GetNumBytes() const { return info_.GetNumBytes(); }
  Pointer GetMemoryArea() const { return memory_; }

 private:
  TensorInfo info_;
  Pointer memory_ = nullptr;
};

class Tensor : public BaseTensor<void*> {
 public:
  using BaseTensor::BaseTensor;
};

class ConstTensor : public BaseTensor<const void*> {
 public:
  using BaseTensor::BaseTensor;
  ConstTensor() = default;
  ConstTensor(const Tensor& tensor) : BaseTensor(tensor.GetInfo(), tensor.GetMemoryArea()) {}

  template <class Container, class Element = typename Container::value_type>
  ConstTensor(const TensorInfo& info, const Container& elements)
      : BaseTensor(info, elements.data()) {
    if (elements.size() * sizeof(Element) != info.GetNumBytes()) {
      throw InvalidArgumentException("the container does not have the size of its TensorInfo");
    }
  }
};

using BindingPointInfo = std::pair<LayerBindingId, TensorInfo>;
using InputTensors = std::vector<std::pair<LayerBindingId, ConstTensor>>;
using OutputTensors = std::vector<std::pair<LayerBindingId, Tensor>>;

}  // namespace armnn

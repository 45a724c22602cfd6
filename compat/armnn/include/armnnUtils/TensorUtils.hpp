#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <armnn/TypesUtils.hpp>

namespace armnnUtils {

armnn::TensorShape GetTensorShape(unsigned int batches, unsigned int channels, unsigned int height,
                                  unsigned int width, armnn::DataLayout layout);
armnn::TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int height,
                                unsigned int width, armnn::DataLayout layout, armnn::DataType type);
armnn::TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int depth,
                                unsigned int height, unsigned int width, armnn::DataLayout layout,
                                armnn::DataType type);

/// Of a tensor of floats.
std::pair<float, float> FindMinMax(armnn::ITensorHandle* tensor);

/// Drops leading dimensions of 1 while there are more than `rank`.
armnn::TensorShape ReduceDims(const armnn::TensorShape& shape, unsigned int rank);
armnn::TensorInfo ReduceDims(const armnn::TensorInfo& info, unsigned int rank);
/// Inserts a dimension of 1, which has this axis in the result.
armnn::TensorShape ExpandDims(const armnn::TensorShape& shape, int axis);
/// Puts dimensions of 1 in front.
armnn::TensorShape ExpandDimsToRank(const armnn::TensorShape& shape, unsigned int rank);
/// The sizes that are not 1.
std::vector<unsigned int> SqueezeDims(const armnn::TensorShape& shape);

/// From axis `first` up to, and without, `end`.
unsigned int GetNumElementsBetween(const armnn::TensorShape& shape, unsigned int first,
                                   unsigned int end);
unsigned int GetNumElementsAfter(const armnn::TensorShape& shape, unsigned int axis);
/// A negative axis counts from the end.
unsigned int GetUnsignedAxis(unsigned int rank, int axis);

/// How many consecutive elements share a scale, and the scales.
std::pair<unsigned int, std::vector<float>> GetPerAxisParams(const armnn::TensorInfo& info);

/// The real values of a tensor's bytes.
std::unique_ptr<float[]> ToFloatArray(const std::vector<uint8_t>& bytes,
                                      const armnn::TensorInfo& info);

template <class Element>
std::unique_ptr<float[]> ToFloatArray(const std::vector<Element>& elements,
                                      const armnn::TensorInfo& info) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(elements.data());
  return ToFloatArray(std::vector<uint8_t>(bytes, bytes + elements.size() * sizeof(Element)), info);
}

}  // namespace armnnUtils

// The functions of armnnUtils.

#include <algorithm>
#include <armnn/backends/ITensorHandle.hpp>
#include <armnnUtils/DataLayoutIndexed.hpp>
#include <armnnUtils/Permute.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <cstring>
#include <span>

#include "site.hpp"
#include "support/values.hpp"

namespace armnnUtils {
namespace {

using armnn::DataLayout;
using armnn::InvalidArgumentException;
using armnn::TensorInfo;
using armnn::TensorShape;
using ulna::compat::is_channels_first;
using ulna::compat::raise;
using ulna::compat::shape_with;
using ulna::compat::Sizes;
using ulna::compat::sizes_of;

bool has_depth(DataLayout layout) {
  return layout == DataLayout::NDHWC || layout == DataLayout::NCDHW;
}

/// `sizes` are the batch, the channels and then the spatial ones.
TensorShape in_layout(Sizes sizes, DataLayout layout) {
  if (has_depth(layout) != (sizes.size() == 5)) {
    raise<InvalidArgumentException>("the layout is not one of {} dimensions", sizes.size());
  }
  if (!is_channels_first(layout)) {
    std::rotate(sizes.begin() + 1, sizes.begin() + 2, sizes.end());
  }
  return shape_with(sizes);
}

void check_rank(const TensorShape& shape, const armnn::PermutationVector& mappings) {
  if (shape.GetNumDimensions() != mappings.GetSize()) {
    raise<InvalidArgumentException>("a permutation of {} axes does not fit a shape of {}",
                                    mappings.GetSize(), shape.GetNumDimensions());
  }
}

}  // namespace

unsigned int DataLayoutIndexed::GetChannelsIndex() const {
  return is_channels_first(layout_) ? 1 : GetWidthIndex() + 1;
}

unsigned int DataLayoutIndexed::GetDepthIndex() const { return GetWidthIndex() - 2; }

unsigned int DataLayoutIndexed::GetWidthIndex() const {
  return 2 + (is_channels_first(layout_) ? 1 : 0) + (has_depth(layout_) ? 1 : 0);
}

unsigned int DataLayoutIndexed::GetIndex(const TensorShape& shape, unsigned int batch,
                                         unsigned int channel, unsigned int row,
                                         unsigned int column) const {
  const TensorShape place = in_layout({batch, channel, row, column}, layout_);
  unsigned int index = 0;
  for (unsigned int axis = 0; axis < place.GetNumDimensions(); ++axis) {
    if (place[axis] >= shape[axis]) {
      raise<InvalidArgumentException>("axis {} has no index {}", axis, place[axis]);
    }
    index = index * shape[axis] + place[axis];
  }
  return index;
}

TensorShape Permuted(const TensorShape& shape, const armnn::PermutationVector& mappings) {
  check_rank(shape, mappings);
  Sizes sizes(mappings.GetSize());
  for (unsigned int axis = 0; axis < sizes.size(); ++axis) {
    sizes[mappings[axis]] = shape[axis];
  }
  return shape_with(sizes);
}

TensorInfo Permuted(const TensorInfo& info, const armnn::PermutationVector& mappings) {
  TensorInfo result = info;
  result.SetShape(Permuted(info.GetShape(), mappings));
  if (info.GetQuantizationDim()) {
    result.SetQuantizationDim(mappings[info.GetQuantizationDim().value()]);
  }
  return result;
}

void Permute(const TensorShape& resultShape, const armnn::PermutationVector& mappings,
             const void* source, void* result, size_t elementSize) {
  check_rank(resultShape, mappings);
  Sizes sizes;
  Sizes strides;
  for (const unsigned int axis : mappings) {
    sizes.push_back(resultShape[axis]);
    strides.push_back(GetNumElementsAfter(resultShape, axis));
  }
  for (size_t from = 0, count = resultShape.GetNumElements(); from < count; ++from) {
    size_t to = 0;
    for (size_t axis = sizes.size(), rest = from; axis-- > 0; rest /= sizes[axis]) {
      to += rest % sizes[axis] * strides[axis];
    }
    std::memcpy(static_cast<char*>(result) + to * elementSize,
                static_cast<const char*>(source) + from * elementSize, elementSize);
  }
}

TensorShape GetTensorShape(unsigned int batches, unsigned int channels, unsigned int height,
                           unsigned int width, DataLayout layout) {
  return in_layout({batches, channels, height, width}, layout);
}

TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int height,
                         unsigned int width, DataLayout layout, armnn::DataType type) {
  return {GetTensorShape(batches, channels, height, width, layout), type};
}

TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int depth,
                         unsigned int height, unsigned int width, DataLayout layout,
                         armnn::DataType type) {
  return {in_layout({batches, channels, depth, height, width}, layout), type};
}

std::pair<float, float> FindMinMax(armnn::ITensorHandle* tensor) {
  const size_t count = tensor->GetShape().GetNumElements();
  if (count == 0) {
    throw InvalidArgumentException("an empty tensor has no least or greatest element");
  }
  const auto [min, max] =
      std::ranges::minmax(std::span(static_cast<const float*>(tensor->Map()), count));
  tensor->Unmap();
  return {min, max};
}

TensorShape ReduceDims(const TensorShape& shape, unsigned int rank) {
  Sizes sizes = sizes_of(shape);
  while (sizes.size() > std::max(rank, 1U) && sizes[0] == 1) {
    sizes.erase(sizes.begin());
  }
  return sizes.size() == shape.GetNumDimensions() ? shape : shape_with(sizes);
}

TensorInfo ReduceDims(const TensorInfo& info, unsigned int rank) {
  TensorInfo result = info;
  result.SetShape(ReduceDims(info.GetShape(), rank));
  return result;
}

TensorShape ExpandDims(const TensorShape& shape, int axis) {
  Sizes sizes = sizes_of(shape);
  sizes.insert(sizes.begin() + GetUnsignedAxis(shape.GetNumDimensions() + 1, axis), 1);
  return shape_with(sizes);
}

TensorShape ExpandDimsToRank(const TensorShape& shape, unsigned int rank) {
  return shape.GetNumDimensions() >= rank ? shape : ExpandDimsToRank(ExpandDims(shape, 0), rank);
}

std::vector<unsigned int> SqueezeDims(const TensorShape& shape) {
  Sizes sizes = sizes_of(shape);
  std::erase(sizes, 1);
  return sizes;
}

unsigned int GetNumElementsBetween(const TensorShape& shape, unsigned int first, unsigned int end) {
  unsigned int count = 1;
  for (unsigned int axis = first; axis < end; ++axis) {
    count *= shape[axis];
  }
  return count;
}

unsigned int GetNumElementsAfter(const TensorShape& shape, unsigned int axis) {
  return GetNumElementsBetween(shape, axis + 1, shape.GetNumDimensions());
}

unsigned int GetUnsignedAxis(unsigned int rank, int axis) {
  const unsigned int result = axis < 0 ? rank + axis : axis;
  if (result >= rank) {
    raise<InvalidArgumentException>("a shape of {} dimensions has no axis {}", rank, axis);
  }
  return result;
}

std::pair<unsigned int, std::vector<float>> GetPerAxisParams(const TensorInfo& info) {
  if (!info.GetQuantizationDim()) {
    throw InvalidArgumentException("the tensor is not quantised along an axis");
  }
  return {GetNumElementsAfter(info.GetShape(), info.GetQuantizationDim().value()),
          info.GetQuantizationScales()};
}

std::unique_ptr<float[]> ToFloatArray(const std::vector<uint8_t>& bytes, const TensorInfo& info) {
  const ulna::TensorType type = ulna::compat::type_of(info);
  if (bytes.size() != type.byte_size()) {
    throw InvalidArgumentException("the data does not have the size of its TensorInfo");
  }
  ulna::Tensor tensor(type.dtype, type.shape);
  std::ranges::copy(bytes, static_cast<uint8_t*>(tensor.data()));
  const std::vector<double> stored = ulna::support::real_values(tensor, std::nullopt);
  const auto [run, scales] = info.HasMultipleQuantizationScales()
                                 ? GetPerAxisParams(info)
                                 : std::pair(1U, std::vector{info.GetQuantizationScale()});
  // Unlike a layer, this scales plain integers too: they are a quantised bias.
  const bool is_real = ulna::support::is_float(type.dtype);
  auto values = std::make_unique<float[]>(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    values[i] = is_real
                    ? stored[i]
                    : (stored[i] - info.GetQuantizationOffset()) * scales[i / run % scales.size()];
  }
  return values;
}

}  // namespace armnnUtils

#pragma once

// Between Arm NN's descriptions of tensors and Ulna's.

#include <armnn/Tensor.hpp>

#include <ulna/tensor.hpp>

namespace ulna::compat {

DataType to_ulna(armnn::DataType type);
Shape to_ulna(const armnn::TensorShape& shape);
TensorType type_of(const armnn::TensorInfo& info);
std::optional<Quantization> quantization_of(const armnn::TensorInfo& info);

using Sizes = std::vector<unsigned int>;
Sizes sizes_of(const armnn::TensorShape& shape);
armnn::TensorShape shape_with(const Sizes& sizes);

/// Whether it has a rank and every size.
bool is_complete(const armnn::TensorShape& shape);

/// A scalar gets one dimension.
armnn::TensorShape to_armnn(const Shape& shape);
armnn::TensorInfo to_armnn(const TensorType& type, const std::optional<Quantization>& quantization);

}  // namespace ulna::compat

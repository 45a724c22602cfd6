#pragma once

#include <cstddef>

#include <armnn/Tensor.hpp>

namespace armnnUtils {

/// Axis i becomes axis mappings[i].
armnn::TensorShape Permuted(const armnn::TensorShape& shape,
                            const armnn::PermutationVector& mappings);
armnn::TensorInfo Permuted(const armnn::TensorInfo& info, const armnn::PermutationVector& mappings);

/// `resultShape` is what `Permuted` gives.
void Permute(const armnn::TensorShape& resultShape, const armnn::PermutationVector& mappings,
             const void* source, void* result, size_t elementSize);

}  // namespace armnnUtils

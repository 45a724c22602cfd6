#pragma once

// The elements of a tensor of any type, as the real numbers that they stand for.

#include <optional>
#include <span>
#include <vector>

#include <ulna/tensor.hpp>

namespace ulna::cli {

bool is_float(DataType dtype);

std::vector<double> real_values(const Tensor& tensor,
                                const std::optional<Quantization>& quantization);

/// Rounds each value to the nearest that the type can hold. Refuses NaN for an integer type.
Tensor tensor_of(std::span<const double> values, DataType dtype, const Shape& shape,
                 const std::optional<Quantization>& quantization);

}  // namespace ulna::cli

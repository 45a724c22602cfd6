#pragma once

// The elements of a tensor of any type, as the real numbers that they stand for.

#include <optional>
#include <vector>

#include <ulna/tensor.hpp>

namespace ulna::support {

bool is_float(DataType dtype);

/// Unlike a double, it holds every 64-bit integer.
using Exact = long double;

/// `Number` is double or Exact.
template <class Number = double>
std::vector<Number> real_values(const Tensor& tensor,
                                const std::optional<Quantization>& quantization);

/// Rounds each value to the nearest that the type can hold. Refuses NaN for an integer type.
template <class Number>
Tensor tensor_of(const std::vector<Number>& values, DataType dtype, const Shape& shape,
                 const std::optional<Quantization>& quantization);

}  // namespace ulna::support

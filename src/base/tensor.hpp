#pragma once

#include <ulna/tensor.hpp>

#include "base/shape.hpp"

namespace ulna {

inline bool is_float(DataType dtype) { return dtype >= DataType::float16; }

inline bool is_integer(DataType dtype) { return dtype != DataType::boolean && !is_float(dtype); }

inline bool is_8_bit(DataType dtype) { return dtype == DataType::int8 || dtype == DataType::uint8; }

inline bool is_16_bit_float(DataType dtype) {
  return dtype == DataType::float16 || dtype == DataType::bfloat16;
}

/// The range of bool or an integer type. That of uint64 is cut off at the largest int64.
int64_t lowest(DataType dtype);
int64_t highest(DataType dtype);

inline TensorType type_of(const TensorView& tensor) { return {tensor.dtype, tensor.shape}; }

inline bool has_fixed_shape(const TensorInfo& info) {
  return info.has_rank && !contains(info.shape, Shape::open);
}

/// Whether a tensor of this shape can be what is declared.
bool fits(const Shape& shape, const TensorInfo& info);

/// A tensor with its own copy of the elements.
Tensor copy_of(const TensorView& tensor);

}  // namespace ulna

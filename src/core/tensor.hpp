#pragma once

#include <ulna/tensor.hpp>

#include "core/shape.hpp"

namespace ulna {

inline bool is_float(DataType dtype) { return dtype >= DataType::float16; }

inline bool is_integer(DataType dtype) { return dtype != DataType::boolean && !is_float(dtype); }

inline bool is_8_bit(DataType dtype) { return dtype == DataType::int8 || dtype == DataType::uint8; }

/// The range of bool or an integer type. That of uint64 is cut off at the largest int64.
int64_t lowest(DataType dtype);
int64_t highest(DataType dtype);

/// All that is known of a tensor before a run.
struct TensorType {
  DataType dtype = DataType::float32;
  Shape shape;

  size_t byte_size() const;
  bool operator==(const TensorType& other) const = default;
};

/// "float32[1, 224, 224, 3]"
std::string to_string(const TensorType& type);

inline TensorType type_of(const TensorView& tensor) { return {tensor.dtype, tensor.shape}; }

/// A tensor with its own copy of the elements.
Tensor copy_of(const TensorView& tensor);

}  // namespace ulna

#pragma once

#include "base/error.hpp"
#include "ops/op.hpp"

// What many shape rules ask. `what` names the operand in the message.

namespace ulna::op {

/// Whether the integer ops take the type.
inline bool is_quantized(DataType dtype) { return is_8_bit(dtype) || dtype == DataType::int16; }

void require_float(const TensorType& type, std::string_view what);
void require_integer(const TensorType& type, std::string_view what);
void require_dtype(const TensorType& type, DataType dtype, std::string_view what);
void require_type(const TensorType& type, const TensorType& expected, std::string_view what);
void require_rank(const TensorType& type, int rank, std::string_view what);

/// The shape must broadcast to `target` without growing it.
void require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view what);

/// Ops take no negative axes.
void require_axis(int64_t axis, const Shape& shape);

/// The shape with size 1 along each of the axes, which must be distinct.
Shape reduced_shape(const Shape& shape, const Dims& axes);

[[noreturn]] void index_out_of_range(int64_t index, int64_t size);

/// Counts a negative index from the end, and refuses one that is out of range.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    index_out_of_range(index, size);
  }
  return index < 0 ? index + size : index;
}

}  // namespace ulna::op

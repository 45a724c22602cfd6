#include "ops/checks.hpp"

namespace ulna::op {

void require_float(const TensorType& type, std::string_view what) {
  require(is_float(type.dtype), "{} is {}, but must have a float type", what, type);
}

void require_integer(const TensorType& type, std::string_view what) {
  require(is_integer(type.dtype), "{} is {}, but must have an integer type", what, type);
}

void require_dtype(const TensorType& type, DataType dtype, std::string_view what) {
  require(type.dtype == dtype, "{} is {}, but must be {}", what, type, dtype);
}

void require_type(const TensorType& type, const TensorType& expected, std::string_view what) {
  require(type == expected, "{} is {}, but must be {}", what, type, expected);
}

void require_rank(const TensorType& type, int rank, std::string_view what) {
  require(type.shape.rank() == rank, "{} is {}, but must have rank {}", what, type, rank);
}

void require_broadcasts_to(const Shape& shape, const Shape& target, std::string_view what) {
  require(broadcast_shapes(shape, target) == target,
          "{} has the shape {}, which does not broadcast to {}", what, shape, target);
}

void require_axis(int64_t axis, const Shape& shape) {
  require(axis >= 0 && axis < shape.rank(), "axis {} is out of range for the shape {}", axis,
          shape);
}

Shape reduced_shape(const Shape& shape, const Dims& axes) {
  Shape result = shape;
  for (int i = 0; i < axes.rank(); ++i) {
    require_axis(axes[i], shape);
    require(!contains(subrange(axes, 0, i), axes[i]), "the axes {} are not distinct", axes);
    result[static_cast<int>(axes[i])] = 1;
  }
  return result;
}

void index_out_of_range(int64_t index, int64_t size) {
  fail(ErrorKind::invalid_input, "index {} is out of range for an axis of size {}", index, size);
}

}  // namespace ulna::op

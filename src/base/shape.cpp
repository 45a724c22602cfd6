#include "base/shape.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace ulna {

Shape::Shape(std::span<const int64_t> dims) {
  if (dims.size() > max_rank) {
    unsupported("a tensor has rank {}; the most is {}", dims.size(), max_rank);
  }
  std::copy(dims.begin(), dims.end(), dims_.begin());
  rank_ = static_cast<int>(dims.size());
}

void Shape::push_back(int64_t dim) {
  if (rank_ == max_rank) {
    unsupported("a tensor has rank above {}, which is the most", max_rank);
  }
  dims_[rank_++] = dim;
}

int64_t Shape::count() const {
  // Zeros are kept out of the product, so that no stride of an empty tensor overflows either.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t dim : *this) {
    if (dim > 0 && !__builtin_mul_overflow(product, dim, &product)) [[likely]] {
      continue;
    }
    require(dim >= 0, "the shape {} has a negative or open dimension", *this);
    if (dim > 0) {
      fail(ErrorKind::limit, "the shape {} has too many elements to count", *this);
    }
    empty = true;
  }
  return empty ? 0 : product;
}

std::string to_string(const Shape& shape) { return "[" + join(shape) + "]"; }

Dims filled(int rank, int64_t value) {
  Dims dims;
  for (int axis = 0; axis < rank; ++axis) {
    dims.push_back(value);
  }
  return dims;
}

Dims all_axes(int rank) {
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(axis);
  }
  return axes;
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

bool contains(const Dims& dims, int64_t value) {
  return std::find(dims.begin(), dims.end(), value) != dims.end();
}

Dims subrange(const Dims& dims, int begin, int end) {
  require(0 <= begin && begin <= end && end <= dims.rank(), "the shape {} has too few dimensions",
          dims);
  return Dims(std::span(dims.begin() + begin, dims.begin() + end));
}

Dims concatenate(const Dims& front, const Dims& back) {
  Dims both = front;
  for (const int64_t dim : back) {
    both.push_back(dim);
  }
  return both;
}

int64_t count_between(const Shape& shape, int begin, int end) {
  return subrange(shape, begin, end).count();
}

Dims strides_of(const Shape& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = checked_multiply(stride, shape[axis]);
  }
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  const int offset = result.rank() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dim = result[offset + axis];
    require(dim == shorter[axis] || dim == 1 || shorter[axis] == 1,
            "the shapes {} and {} do not broadcast", a, b);
    if (dim == 1) {
      dim = shorter[axis];
    }
  }
  return result;
}

Dims broadcast_strides(const Shape& shape, const Shape& target) {
  const Dims own = strides_of(shape);
  Dims strides = filled(target.rank() - shape.rank(), 0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides.push_back(shape[axis] == 1 ? 0 : own[axis]);
  }
  return strides;
}

bool is_permutation(const Dims& axes) {
  for (int axis = 0; axis < axes.rank(); ++axis) {
    if (!contains(axes, axis)) {
      return false;
    }
  }
  return true;
}

Dims permute(const Dims& dims, const Dims& permutation) {
  Dims result;
  for (const int64_t axis : permutation) {
    result.push_back(dims[static_cast<int>(axis)]);
  }
  return result;
}

Dims inverse_permutation(const Dims& permutation) {
  Dims inverse = permutation;
  for (int axis = 0; axis < permutation.rank(); ++axis) {
    inverse[static_cast<int>(permutation[axis])] = axis;
  }
  return inverse;
}

}  // namespace ulna

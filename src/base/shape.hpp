#pragma once

#include <ulna/shape.hpp>

namespace ulna {

/// Any short list with one integer for each of some axes: strides, a permutation, paddings.
using Dims = Shape;

/// `rank` copies of `value`.
Dims filled(int rank, int64_t value);

/// 0, 1, ..., rank - 1
Dims all_axes(int rank);

/// Counts a negative axis from the end, and refuses one that is out of range.
int normalize_axis(int64_t axis, int rank);

inline int64_t last(const Dims& dims) { return dims[dims.rank() - 1]; }

bool contains(const Dims& dims, int64_t value);

/// The entries from `begin` up to `end`.
Dims subrange(const Dims& dims, int begin, int end);

Dims concatenate(const Dims& front, const Dims& back);

/// The product of the dimensions from `begin` up to `end`.
int64_t count_between(const Shape& shape, int begin, int end);

/// Row-major strides, in elements.
Dims strides_of(const Shape& shape);

/// The shape that NumPy's broadcasting gives. Refuses shapes that do not broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Strides that read a tensor of `shape` as if it were broadcast to `target`.
Dims broadcast_strides(const Shape& shape, const Shape& target);

bool is_permutation(const Dims& axes);

/// result[i] = dims[permutation[i]]
Dims permute(const Dims& dims, const Dims& permutation);

Dims inverse_permutation(const Dims& permutation);

}  // namespace ulna

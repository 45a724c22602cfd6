#pragma once

#include "builder/builder.hpp"

// Merging of strided copies, also across the reshapes between them.

namespace ulna {

/// With axes of 1 in front, as broadcasting would add them.
Shape at_rank(const Shape& shape, int rank);

op::StridedCopy transposition(const Shape& input, const Dims& permutation);

/// What a StridedCopy does, or a Reshape that only puts axes of 1 elsewhere: that is what becomes
/// of a transpose that moves no bytes.
std::optional<op::StridedCopy> as_copy(const Node& node);

/// Whether the axes that are longer than 1 stay in order, as in a slice.
bool keeps_axis_order(const op::StridedCopy& copy);

/// Whether some finer shape splits the axes of both. Then a reshape from one to the other does not
/// keep two transposes from merging.
bool shapes_nest(const Shape& a, const Shape& b);

/// Builds a copy of x, as one with the copy that makes x where that can be done, and as a reshape
/// if it then moves no bytes.
Value merged_copy(Value x, const op::StridedCopy& copy);

/// As `merged_copy`, but absent if there is nothing to merge or to save.
Value simplified_copy(Value x, const op::StridedCopy& copy);

/// reshape(copy(reshape(x))) as one copy of x in its own axes, or absent if there is none.
Value copy_without_reshapes(Value x, const Node& copy, const Shape& result);

/// What a reshape reads, or the value itself if it is not the result of one.
Value before_reshape(Value x);

}  // namespace ulna

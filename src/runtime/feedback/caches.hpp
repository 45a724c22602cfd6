#pragma once

#include "lowering/segment.hpp"

// A cache is a state whose next value is its last one with rows appended. It is kept with spare
// capacity, so that a run writes only the new rows:
//
//   as the model has it                       rewritten
//     present = Concat(past, new)               buffer = Append(buffer, new, held, after), in place
//     y = Attention(q, present, ...)            y = BoundedAttention(q, buffer, ..., after)
//
// Any other reader gets a copy of the rows that it had.

namespace ulna {

/// The one axis along which `after` is longer, if they are otherwise alike.
std::optional<int> growing_axis(const TensorType& before, TensorType after);

/// The rows that a cache of this type has room for.
int64_t capacity_for(const TensorType& type, int axis);

/// Rewrites the segment's caches, and lists them in its links. Each gets the capacity that it would
/// need if it were `spare` rows longer.
void grow_caches_in_place(Segment& segment, int64_t spare = 0);

}  // namespace ulna

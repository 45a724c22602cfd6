// Builds strided copies that are merged with those before them.

#include "passes/rewriting/copies.hpp"

#include "passes/rewriting/traversal.hpp"

namespace ulna {
namespace {

/// The copy of `source` that follows a traversal. Its own axes serve best, since transposes can
/// sink through those; otherwise it is reshaped to fit.
Value copy_along(const Traversal& traversal, Value source, const Shape& result) {
  if (traversal.is_identity(source.count())) {
    return reshape(source, result);
  }
  for (const Value candidate : {source, before_reshape(source)}) {
    if (const auto copy = traversal.as_copy(candidate.shape(), result)) {
      return apply(*copy, {candidate});
    }
  }
  if (const auto shapes = traversal.fitting_shapes(source.count())) {
    if (const auto copy = traversal.as_copy(shapes->source, shapes->result)) {
      return reshape(apply(*copy, {reshape(source, shapes->source)}), result);
    }
  }
  return {};
}

}  // namespace

Shape at_rank(const Shape& shape, int rank) {
  return concatenate(filled(rank - shape.rank(), 1), shape);
}

op::StridedCopy transposition(const Shape& input, const Dims& permutation) {
  return {permute(input, permutation), permutation, filled(input.rank(), 0),
          filled(input.rank(), 1)};
}

std::optional<op::StridedCopy> as_copy(const Node& node) {
  if (const auto* copy = node.op.as<op::StridedCopy>()) {
    return *copy;
  }
  const auto* reshape = node.op.as<op::Reshape>();
  if (reshape == nullptr || reshape->shape.rank() != node.input(0).rank()) {
    return std::nullopt;
  }
  const Shape& input = node.input(0).shape();
  Dims axes;
  for (const int64_t size : reshape->shape) {
    int axis = 0;
    while (axis < input.rank() && (input[axis] != size || contains(axes, axis))) {
      ++axis;
    }
    axes.push_back(axis);
  }
  if (!is_permutation(axes)) {
    return std::nullopt;
  }
  const op::StridedCopy copy = transposition(input, axes);
  return keeps_axis_order(copy) ? std::optional(copy) : std::nullopt;
}

bool keeps_axis_order(const op::StridedCopy& copy) {
  int64_t previous = -1;
  for (int axis = 0; axis < copy.shape.rank(); ++axis) {
    if (copy.shape[axis] == 1) {
      continue;
    }
    if (copy.axes[axis] < previous) {
      return false;
    }
    previous = copy.axes[axis];
  }
  return true;
}

bool shapes_nest(const Shape& a, const Shape& b) {
  const Dims b_strides = strides_of(b);
  for (const int64_t a_stride : strides_of(a)) {
    for (const int64_t b_stride : b_strides) {
      if (a_stride % b_stride != 0 && b_stride % a_stride != 0) {
        return false;
      }
    }
  }
  return true;
}

Value merged_copy(Value x, const op::StridedCopy& copy) {
  const Value simplified = simplified_copy(x, copy);
  return simplified ? simplified : apply(copy, {x});
}

Value simplified_copy(Value x, const op::StridedCopy& copy) {
  if (copy.keeps_order(x.shape())) {
    return reshape(x, copy.shape);
  }
  const Value copied = before_reshape(x);
  const auto* first = produced_by<op::StridedCopy>(copied);
  if (first == nullptr) {
    return {};
  }
  const Value source = copied.producer()->input(0);
  if (copied == x) {
    const op::StridedCopy both = first->then(copy);
    return both.keeps_order(source.shape()) ? reshape(source, copy.shape) : apply(both, {source});
  }
  const auto both = Traversal(*first, source.shape()).then(copy, x.shape());
  return both ? copy_along(*both, source, copy.shape) : Value();
}

Value copy_without_reshapes(Value x, const Node& copy, const Shape& result) {
  const Traversal traversal(*copy.op.as<op::StridedCopy>(), copy.input(0).shape());
  const auto direct = traversal.as_copy(x.shape(), result);
  return direct ? merged_copy(x, *direct) : Value();
}

Value before_reshape(Value x) {
  return produced_by<op::Reshape>(x) != nullptr ? x.producer()->input(0) : x;
}

}  // namespace ulna

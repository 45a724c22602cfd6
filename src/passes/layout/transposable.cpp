// Which ops work with their axes in any order, and how their attributes follow the axes.

#include "passes/layout/transposable.hpp"

#include "ops/gather.hpp"
#include "ops/normalize.hpp"
#include "ops/quantize.hpp"
#include "ops/resize.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

/// Sets `result` to the op with its axis moved, if it is a T.
template <class T>
void move_axis_of(const Op& op, const Dims& destinations, Op& result) {
  if (const T* original = op.as<T>()) {
    T moved = *original;
    moved.axis = static_cast<int>(destinations[moved.axis]);
    result = moved;
  }
}

template <class... Ops>
Op with_axis_moved(const Op& op, const Dims& destinations) {
  Op result = op;
  (move_axis_of<Ops>(op, destinations, result), ...);
  return result;
}

}  // namespace

size_t transposable_operands(const Node& node) {
  if (node.outputs.size() != 1 || node.output().rank() < 2) {
    return 0;
  }
  if (is_any<op::Binary, op::Unary, op::Select, op::Cast, op::Concat, op::Quantize, op::Dequantize>(
          node.op)) {
    return is_static(node.output()) ? 0 : node.inputs.size();
  }
  if (const auto* copy = node.op.as<op::StridedCopy>()) {
    return copy->axes == all_axes(copy->axes.rank()) ? 1 : 0;
  }
  if (const auto* gather = node.op.as<op::Gather>()) {
    return gather->batch_dims == 0 && node.input(1).rank() == 1 ? 1 : 0;
  }
  if (is_any<op::Normalize>(node.op)) {
    return node.input(1) || node.input(2) ? 0 : 1;
  }
  const bool transposable =
      is_any<op::Table, op::Pad, op::Reduce, op::ArgReduce, op::Scan, op::Softmax, op::Resize>(
          node.op);
  return transposable ? 1 : 0;
}

Op transposed_op(const Node& node, const Dims& permutation) {
  const Dims destinations = inverse_permutation(permutation);
  if (const auto* copy = node.op.as<op::StridedCopy>()) {
    return op::StridedCopy{permute(copy->shape, permutation), copy->axes,
                           permute(copy->starts, permutation), permute(copy->steps, permutation)};
  }
  if (const auto* pad = node.op.as<op::Pad>()) {
    return op::Pad{permute(pad->before, permutation), permute(pad->after, permutation), pad->mode};
  }
  if (const auto* reduce = node.op.as<op::Reduce>()) {
    Dims axes;
    for (int axis = 0; axis < permutation.rank(); ++axis) {
      if (contains(reduce->axes, permutation[axis])) {
        axes.push_back(axis);
      }
    }
    return op::Reduce{reduce->kind, axes};
  }
  return with_axis_moved<op::Concat, op::Gather, op::Normalize, op::ArgReduce, op::Scan,
                         op::Softmax, op::Resize>(node.op, destinations);
}

}  // namespace ulna

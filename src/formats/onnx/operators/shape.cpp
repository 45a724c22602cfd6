#include <algorithm>

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

/// A sequence is two inputs.
Value lower_identity(const Call& call) { return call.set_outputs(call.inputs()); }

Value lower_shape(const Call& call) {
  const int64_t rank = call.input(0).rank();
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int begin = bound(call.node.integer("start", 0));
  const int end = std::max(begin, bound(call.node.integer("end", rank)));
  const Dims dims = subrange(call.input(0).shape(), begin, end);
  return integer_constant(call.graph(), {DataType::int64, {dims.rank()}},
                          {dims.begin(), dims.end()});
}

Value lower_size(const Call& call) {
  return scalar(call.graph(), DataType::int64, call.input(0).count());
}

Value lower_reshape(const Call& call) {
  const Value x = call.input(0);
  Shape shape = call.known_dims(1);
  if (!call.node.flag("allowzero")) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = shape[axis] == 0 ? x.dim(axis) : shape[axis];
    }
  }
  return reshape(x, shape);
}

Value lower_flatten(const Call& call) {
  const Value x = call.input(0);
  const int64_t given = call.node.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : normalize_axis(given, x.rank());
  return reshape(x, {count_between(x.shape(), 0, axis), count_between(x.shape(), axis, x.rank())});
}

Value lower_squeeze(const Call& call) {
  const Value x = call.input(0);
  Dims axes(call.list("axes", 1).value_or(std::vector<int64_t>()));
  if (axes.rank() == 0) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.dim(axis) == 1) {
        axes.push_back(axis);
      }
    }
  }
  return squeeze(x, axes);
}

Value lower_unsqueeze(const Call& call) {
  return unsqueeze(call.input(0), Dims(call.required_list("axes", 1)));
}

// An optional value can only be a tensor, a sequence or an absent input: no operator makes another.

Value lower_optional_has_element(const Call& call) {
  return scalar(call.graph(), DataType::boolean, call.input(0) ? 1 : 0);
}

constexpr Operator shape_table[] = {
    {"Flatten", lower_flatten, "axis"},
    {"Identity", lower_identity},
    {"OptionalGetElement", lower_identity, "", "Only of a tensor or a sequence."},
    {"OptionalHasElement", lower_optional_has_element, "",
     "Only of a tensor, a sequence or an absent input."},
    {"Reshape", lower_reshape, "allowzero"},
    {"Shape", lower_shape, "end start"},
    {"Size", lower_size},
    {"Squeeze", lower_squeeze, "axes"},
    {"Unsqueeze", lower_unsqueeze, "axes"},
};

}  // namespace

Operators shape_operators() { return shape_table; }

}  // namespace ulna::onnx

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

/// A node with a tensor never gets here: the reader makes it a constant slot.
Value lower_constant(const Call& call) {
  const BoundNode& node = call.node;
  require(node.attributes.size() == 1, "it must have one value, but has {}",
          node.attributes.size());
  const std::string_view name = node.attributes[0].name;
  if (name == "value_int") {
    return integer_constant(call.graph(), {DataType::int64, {}}, std::vector{node.integer(name)});
  }
  if (name == "value_ints") {
    const std::span<const int64_t> values = node.integers(name);
    return integer_constant(call.graph(), {DataType::int64, {std::ssize(values)}}, values);
  }
  if (name == "value_float") {
    return scalar(call.graph(), DataType::float32, node.real(name));
  }
  require(name == "value_floats", "the attribute '{}' must be a tensor, for one output", name);
  const std::span<const double> values = node.reals(name);
  return real_constant(call.graph(), {DataType::float32, {std::ssize(values)}}, values);
}

Value lower_constant_of_shape(const Call& call) {
  const Shape shape = call.known_dims(0);
  const Attribute* given = call.node.find("value");
  if (given == nullptr) {
    return full(call.graph(), {DataType::float32, shape}, 0);
  }
  const std::optional<StoredTensor>& tensor = given->value->tensor;
  require(tensor && tensor->packed_bits == 0,
          "the attribute 'value' must be a tensor of whole bytes");
  return broadcast_to(reshape(call.graph().add_constant(tensor->constant), {}), shape);
}

/// Only the length is asked for, so a range that moves along needs one plan.
Value lower_range(const Call& call) {
  const DataType dtype = call.input(0).dtype();
  const auto operand = [&](size_t index) {
    const Value value = reshape(call.input(index), {});
    return is_float(dtype) ? widened(value) : cast(value, DataType::int64);
  };
  const Value start = operand(0);
  const Value delta = operand(2);
  const Value steps = cast(operand(1) - start, DataType::float64) / cast(delta, DataType::float64);
  const double count = call.known_real(unary(op::UnaryKind::ceil, steps));
  require(std::isfinite(count) && count < 0x1p62, "the range has no end: delta is 0 or too small");
  const auto length = static_cast<int64_t>(std::max(count, 0.0));
  return cast(iota(call.graph(), start.dtype(), length) * delta + start, dtype);
}

Value lower_eye_like(const Call& call) {
  const Value x = call.input(0);
  require(x.rank() == 2, "the input {} must be a matrix", x.type());
  const Value rows = unsqueeze(iota(call.graph(), DataType::int64, x.dim(0)), {1});
  const Value columns = iota(call.graph(), DataType::int64, x.dim(1));
  return cast(equal(columns - rows, scalar_like(rows, call.node.integer("k", 0))),
              call.node.dtype("dtype", x.dtype()));
}

constexpr Operator generator_table[] = {
    {"Constant", lower_constant, "sparse_value value value_float value_floats value_int value_ints",
     "No strings."},
    {"ConstantOfShape", lower_constant_of_shape, "value"},
    {"EyeLike", lower_eye_like, "dtype k"},
    {"Range", lower_range, "stash_type=1"},
};

}  // namespace

Operators generator_operators() { return generator_table; }

}  // namespace ulna::onnx

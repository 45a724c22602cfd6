#pragma once

#include <optional>
#include <span>

#include "ir/graph.hpp"
#include "ops/binary.hpp"
#include "ops/movement.hpp"
#include "ops/reduce.hpp"
#include "ops/unary.hpp"

// The builder: short functions on values, which add nodes to the graph of their first operand.
// Axes may be negative. Arguments are checked, so importers can pass on what a file says. A call
// that would change nothing returns its operand.

namespace ulna {

/// Adds any op that has one result. Write `ulna::apply` unless the operands are in braces, or
/// argument-dependent lookup finds `std::apply`.
Value apply(const Op& op, Values operands);

// Constants.

Value scalar(Graph& graph, DataType dtype, double value);
Value scalar_like(Value like, double value);
Value full(Graph& graph, const TensorType& type, double value);
Value real_constant(Graph& graph, const TensorType& type, std::span<const double> values);
Value integer_constant(Graph& graph, const TensorType& type, std::span<const int64_t> values);
/// 0, 1, ..., count - 1
Value iota(Graph& graph, DataType dtype, int64_t count);
/// The element of a constant that has just one.
std::optional<double> constant_scalar(Value x);
/// Whether these are constants that all lie on an axis of this size.
bool is_constant_within(Value indices, int64_t size);

// Elementwise.

Value unary(op::UnaryKind kind, Value x, float alpha = 0, float beta = 0);
Value binary(op::BinaryKind kind, Value a, Value b);
Value cast(Value x, DataType dtype);
Value select(Value condition, Value if_true, Value if_false);
Value clamp(Value x, float low, float high);
Value relu(Value x);
Value minimum(Value a, Value b);
Value maximum(Value a, Value b);
Value equal(Value a, Value b);
Value less(Value a, Value b);

Value operator-(Value x);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
Value operator-(Value a, double b);
Value operator*(Value a, double b);
Value operator/(Value a, double b);

/// `scale` and `zero_point` have one element, or one for each index along `axis`.
Value quantize(Value x, Value scale, Value zero_point, int64_t axis = 0);
Value dequantize(Value x, Value scale, Value zero_point, int64_t axis = 0);

// Data movement.

/// One dimension may be -1, to be worked out. A reshape of a reshape becomes one.
Value reshape(Value x, const Shape& shape);
/// Inserts dimensions of 1, at axes counted in the result.
Value unsqueeze(Value x, const Dims& axes);
Value squeeze(Value x, const Dims& axes);
/// Reshapes a vector so that it broadcasts along one axis of a tensor of that rank.
Value along_axis(Value vector, int64_t axis, int rank);
Value transpose(Value x, const Dims& permutation);
Value move_axis(Value x, int64_t from, int64_t to);
/// [N, C, spatial...] to [N, spatial..., C], and back.
Value channels_last(Value x);
Value channels_first(Value x);
/// `count` elements along an axis, from `start` on, which must all exist.
Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
/// x[begin:end:step] along an axis, with Python's rules for negative and excessive bounds.
Value slice_between(Value x, int64_t axis, int64_t begin, int64_t end, int64_t step = 1);
Values split(Value x, int64_t axis, std::span<const int64_t> sizes);
Value reverse(Value x, int64_t axis);
Value broadcast_to(Value x, const Shape& shape);
Value tile(Value x, const Dims& repeats);
Value concat(const Values& parts, int64_t axis);
Value stack(const Values& parts, int64_t axis);
/// A negative amount crops.
Value pad(Value x, const Dims& before, const Dims& after, op::PadMode mode = op::PadMode::constant,
          Value fill = {});
/// Cuts an axis to a length, or pads it with zeros.
Value with_length(Value x, int axis, int64_t length);
Value gather(Value x, Value indices, int64_t axis, int batch_dims = 0);

// Reductions and products.

Value reduce(op::ReduceKind kind, Value x, const Dims& axes, bool keep_dims);
Value softmax(Value x, int64_t axis, bool logarithm = false);
/// NumPy's matmul, vectors included.
Value matmul(Value a, Value b);
/// x @ transpose(weights) + bias, for weights [N, K] and an optional bias [N].
Value linear(Value x, Value weights, Value bias = {});

}  // namespace ulna

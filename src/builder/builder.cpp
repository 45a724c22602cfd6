#include "builder/builder.hpp"

#include <algorithm>
#include <cmath>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "ops/matmul.hpp"
#include "ops/normalize.hpp"
#include "ops/quantize.hpp"

// Constants and arithmetic. Data movement is in movement.cpp.

namespace ulna {
namespace {

using op::BinaryKind;

template <class T>
Value constant_of(Graph& graph, const TensorType& type, std::span<const T> values) {
  require(type.shape.count() == std::ssize(values), "a constant {} cannot hold {} elements", type,
          values.size());
  const auto write = [&](const MutableTensorView& elements) { set_all(elements, values); };
  return graph.add_constant(Constant::written(type, write));
}

/// x, a scale and a zero point, the last two shaped to broadcast against x.
Values quantization_operands(Value x, Value scale, Value zero_point, int64_t axis) {
  if (scale.count() == 1 && zero_point.count() == 1) {
    return {x, reshape(scale, {}), reshape(zero_point, {})};
  }
  const int64_t channels = x.dim(axis);
  const auto per_channel = [&](Value parameter) {
    require(parameter.count() == 1 || parameter.count() == channels,
            "there are {} scales and {} zero points for the {} indices along axis {} of {}",
            scale.count(), zero_point.count(), channels, axis, x.type());
    if (parameter.count() != channels) {
      parameter = broadcast_to(reshape(parameter, {1}), {channels});
    }
    return along_axis(parameter, axis, x.rank());
  };
  return {x, per_channel(scale), per_channel(zero_point)};
}

}  // namespace

Value apply(const Op& op, Values operands) {
  Graph& graph = (operands.empty() ? Value() : operands[0]).graph();
  return graph.add(op, std::move(operands))[0];
}

Value scalar(Graph& graph, DataType dtype, double value) {
  return real_constant(graph, {dtype, {}}, {&value, 1});
}

Value scalar_like(Value like, double value) { return scalar(like.graph(), like.dtype(), value); }

Value full(Graph& graph, const TensorType& type, double value) {
  return broadcast_to(scalar(graph, type.dtype, value), type.shape);
}

Value real_constant(Graph& graph, const TensorType& type, std::span<const double> values) {
  return constant_of(graph, type, values);
}

Value integer_constant(Graph& graph, const TensorType& type, std::span<const int64_t> values) {
  return constant_of(graph, type, values);
}

Value iota(Graph& graph, DataType dtype, int64_t count) {
  // As a recipe, a long one costs nothing until it is read.
  const op::Scan running_count{.kind = op::ReduceKind::sum, .axis = 0, .exclusive = true};
  return apply(running_count, {full(graph, {dtype, {count}}, 1)});
}

std::optional<double> constant_scalar(Value x) {
  if (!x || !x.constant() || x.count() != 1) {
    return std::nullopt;
  }
  return real_at(x.constant().read(), 0);
}

bool is_constant_within(Value indices, int64_t size) {
  const auto is_inside = [size](int64_t index) { return index >= 0 && index < size; };
  return indices.constant() && std::ranges::all_of(indices.constant().integers(), is_inside);
}

Value unary(op::UnaryKind kind, Value x, float alpha, float beta) {
  return apply(op::Unary{kind, alpha, beta}, {x});
}

Value binary(BinaryKind kind, Value a, Value b) { return apply(op::Binary{kind}, {a, b}); }

Value cast(Value x, DataType dtype) { return x.dtype() == dtype ? x : apply(op::Cast{dtype}, {x}); }

Value select(Value condition, Value if_true, Value if_false) {
  return apply(op::Select{}, {condition, if_true, if_false});
}

Value clamp(Value x, float low, float high) {
  return low == -HUGE_VALF && high == HUGE_VALF ? x : unary(op::UnaryKind::clamp, x, low, high);
}

Value relu(Value x) { return clamp(x, 0, HUGE_VALF); }
Value minimum(Value a, Value b) { return binary(BinaryKind::minimum, a, b); }
Value maximum(Value a, Value b) { return binary(BinaryKind::maximum, a, b); }
Value equal(Value a, Value b) { return binary(BinaryKind::equal, a, b); }
Value less(Value a, Value b) { return binary(BinaryKind::less, a, b); }

Value operator-(Value x) { return unary(op::UnaryKind::negate, x); }
Value operator+(Value a, Value b) { return binary(BinaryKind::add, a, b); }
Value operator-(Value a, Value b) { return binary(BinaryKind::subtract, a, b); }
Value operator*(Value a, Value b) { return binary(BinaryKind::multiply, a, b); }
Value operator/(Value a, Value b) { return binary(BinaryKind::divide, a, b); }
Value operator+(Value a, double b) { return b == 0 ? a : a + scalar_like(a, b); }
Value operator-(Value a, double b) { return b == 0 ? a : a - scalar_like(a, b); }
Value operator*(Value a, double b) { return b == 1 ? a : a * scalar_like(a, b); }
Value operator/(Value a, double b) { return b == 1 ? a : a / scalar_like(a, b); }

Value quantize(Value x, Value scale, Value zero_point, int64_t axis) {
  return ulna::apply(op::Quantize{}, quantization_operands(x, scale, zero_point, axis));
}

Value dequantize(Value x, Value scale, Value zero_point, int64_t axis) {
  return ulna::apply(op::Dequantize{}, quantization_operands(x, scale, zero_point, axis));
}

Value reduce(op::ReduceKind kind, Value x, const Dims& axes, bool keep_dims) {
  Dims named;
  for (const int64_t axis : axes) {
    named.push_back(normalize_axis(axis, x.rank()));
  }
  Dims ordered;  // Ascending, and without repeats.
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (contains(named, axis)) {
      ordered.push_back(axis);
    }
  }
  const bool changes = permute(x.shape(), ordered).count() != 1;
  const Value y = changes ? apply(op::Reduce{kind, ordered}, {x}) : x;
  return keep_dims ? y : squeeze(y, ordered);
}

Value softmax(Value x, int64_t axis, bool logarithm) {
  return apply(op::Softmax{normalize_axis(axis, x.rank()), logarithm}, {x});
}

Value matmul(Value a, Value b) {
  if (b.rank() == 1) {
    return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
  }
  if (a.rank() == 1) {
    return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  }
  return apply(op::MatMul{}, {a, b});
}

Value linear(Value x, Value weights, Value bias) {
  if (x.rank() == 1) {
    return squeeze(linear(unsqueeze(x, {0}), weights, bias), {-2});
  }
  return ulna::apply(op::MatMul{.transpose_b = true},
                     bias ? Values{x, weights, bias} : Values{x, weights});
}

}  // namespace ulna

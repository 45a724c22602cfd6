// Moves each Dequantize down past the ops that only move elements, which then move a quarter of the
// bytes. It ends up next to the arithmetic that reads it, or cancels against a Quantize.

#include "ops/gather.hpp"
#include "ops/quantize.hpp"
#include "passes/passes.hpp"
#include "passes/quantization/quantized.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

/// The parameters' shape after a reshape, if they vary along one axis and that stays whole.
std::optional<Shape> reshaped_parameters(const Shape& parameters, const Shape& from,
                                         const Shape& to) {
  const int64_t channels = parameters.count();
  const auto* axis = std::find(parameters.begin(), parameters.end(), channels);
  if (axis == parameters.end()) {
    return std::nullopt;
  }
  const int64_t stride = strides_of(from)[static_cast<int>(axis - parameters.begin())];
  const Dims strides = strides_of(to);
  for (int candidate = 0; candidate < to.rank(); ++candidate) {
    if (to[candidate] == channels && strides[candidate] == stride) {
      Shape shape = filled(to.rank(), 1);
      shape[candidate] = channels;
      return shape;
    }
  }
  return std::nullopt;
}

Value copy_parameter(Value parameter, op::StridedCopy copy) {
  for (int axis = 0; axis < copy.shape.rank(); ++axis) {
    if (parameter.dim(copy.axes[axis]) == 1) {
      copy.shape[axis] = 1;
      copy.starts[axis] = 0;
      copy.steps[axis] = 1;
    }
  }
  return apply(copy, {parameter});
}

/// The scale or zero point that describes a node's result, given that of its first operand. Absent
/// if there is none.
Value move_parameter(Value parameter, const Node& node) {
  if (parameter.count() == 1) {
    return reshape(parameter, {});
  }
  const Value x = node.input(0);
  const Shape shape = at_rank(parameter.shape(), x.rank());
  if (const auto* copy = node.op.as<op::StridedCopy>()) {
    return copy_parameter(reshape(parameter, shape), *copy);
  }
  if (is_any<op::Reshape>(node.op)) {
    const auto reshaped = reshaped_parameters(shape, x.shape(), node.output().shape());
    return reshaped ? reshape(parameter, *reshaped) : Value();
  }
  // An embedding with a scale for each row stays in integers, whatever its size.
  const auto* gather = node.op.as<op::Gather>();
  if (gather != nullptr && gather->batch_dims == 0 && shape[gather->axis] > 1) {
    return apply_to(node, reshape(parameter, shape));
  }
  return {};
}

Value sink_past_movement(const Node& node, const Node& dequantize) {
  const Value scale = move_parameter(dequantize.input(1), node);
  if (!scale) {
    return {};
  }
  const Value zero = move_parameter(dequantize.input(2), node);
  return apply(dequantize.op, {apply_to(node, dequantize.input(0)), scale, zero});
}

/// The node on integers, if it gives the result that a Dequantize after it expects.
Value on_integers(const Node& node, const Quantized& x) {
  if (selects_elements(node)) {
    return apply_to(node, x.stored);
  }
  if (is_any<op::Pad>(node.op) && (!node.input(1) || constant_scalar(node.input(1)) == 0.0)) {
    return apply(node.op, {x.stored, scalar(x.stored.graph(), x.dtype, x.zero)});
  }
  if (!is_any<op::Concat>(node.op)) {
    return {};
  }
  Values parts;
  for (const Value input : node.inputs) {
    const std::optional<Quantized> part = as_quantized(input);
    if (!part || *part != x) {
      return {};
    }
    parts.push_back(part->stored);
  }
  return ulna::apply(node.op, std::move(parts));
}

/// A round trip through uint16 as the same one through int16, which the integer ops take.
Value through_int16(const Node& dequantize) {
  const Value stored = dequantize.input(0);
  if (stored.dtype() != DataType::uint16 || produced_by<op::Quantize>(stored) == nullptr) {
    return {};
  }
  const auto in_int16 = [](const Node& node, Value x) {
    const Value zero = cast(cast(node.input(2), DataType::int32) - 32768, DataType::int16);
    return apply(node.op, {x, node.input(1), zero});
  };
  return in_int16(dequantize, in_int16(*stored.producer(), stored.producer()->input(0)));
}

Value sink(const Node& node) {
  if (is_any<op::Dequantize>(node.op)) {
    return through_int16(node);
  }
  if (produced_by<op::Dequantize>(node.input(0)) == nullptr) {
    return {};
  }
  const Node& dequantize = *node.input(0).producer();
  if (is_any<op::Reshape, op::StridedCopy, op::Gather>(node.op)) {
    return sink_past_movement(node, dequantize);
  }
  const std::optional<Quantized> x = as_quantized(node.input(0));
  if (!x) {
    return {};
  }
  if (is_any<op::Quantize>(node.op)) {
    return encoding_of(node) == std::optional<Encoding>(*x) ? x->stored : Value();
  }
  if (is_any<op::ArgReduce>(node.op)) {
    return apply_to(node, x->stored);
  }
  const Value stored = on_integers(node, *x);
  if (!stored) {
    return {};
  }
  return apply(dequantize.op,
               {stored, reshape(dequantize.input(1), {}), reshape(dequantize.input(2), {})});
}

}  // namespace

void sink_dequantize(Graph& graph) {
  if (has_any<op::Dequantize>(graph)) {
    Rewriter(graph).sweep(&sink);
  }
}

}  // namespace ulna

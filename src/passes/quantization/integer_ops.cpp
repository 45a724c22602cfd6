// Folds each Quantize, with the float ops before it and their Dequantize nodes, into integer ops.

#include <cmath>

#include "ops/normalize.hpp"
#include "ops/quantize.hpp"
#include "ops/resize.hpp"
#include "passes/passes.hpp"
#include "passes/quantization/integer_products.hpp"
#include "passes/quantization/tables.hpp"
#include "passes/rewriting/matching.hpp"

namespace ulna {
namespace {

using op::BinaryKind;

/// How many clamps and copies may lie between an op and its Quantize.
constexpr int most_ops_between = 8;

Value integer_binary(const Node& node, BinaryKind kind, const WantedEncoding& wanted) {
  const std::optional<Quantized> a = as_quantized(node.input(0));
  const std::optional<Quantized> b = as_quantized(node.input(1));
  if (!a || !b) {
    return {};
  }
  if (kind == BinaryKind::add || kind == BinaryKind::subtract) {
    const double b_step = kind == BinaryKind::add ? b->scale : -b->scale;
    const op::IntegerAdd add{a->zero, wanted.multiplier(a->scale), b->zero,
                             wanted.multiplier(b_step), wanted.output};
    return apply(add, {a->stored, b->stored});
  }
  if (kind == BinaryKind::multiply) {
    const float multiplier = wanted.multiplier(double{a->scale} * b->scale);
    return apply(op::IntegerMultiply{a->zero, b->zero, multiplier, wanted.output},
                 {a->stored, b->stored});
  }
  const bool selects = kind == BinaryKind::minimum || kind == BinaryKind::maximum;
  return selects && wanted.is(*a) && wanted.is(*b) ? binary(kind, a->stored, b->stored) : Value();
}

Value integer_pool(const Node& node, const op::Pool& pool, const WantedEncoding& wanted) {
  const std::optional<Quantized> x = as_quantized(node.input(0));
  if (!x || pool.kind == op::PoolKind::max) {
    return {};
  }
  return apply(op::IntegerPool{pool, x->zero, wanted.multiplier(x->scale), wanted.output},
               {x->stored});
}

Value integer_reduce(const Node& node, const op::Reduce& reduce, const WantedEncoding& wanted) {
  const std::optional<Quantized> x = as_quantized(node.input(0));
  const bool is_mean = reduce.kind == op::ReduceKind::mean;
  if (!x || x->stored.count() == 0 || (!is_mean && reduce.kind != op::ReduceKind::sum)) {
    return {};
  }
  const int64_t divisor = is_mean ? x->stored.count() / node.output().count() : 1;
  const float multiplier = wanted.multiplier(x->scale / static_cast<double>(divisor));
  return apply(op::IntegerReduce{reduce.axes, x->zero, multiplier, wanted.output}, {x->stored});
}

Value integer_softmax(const Node& node, const op::Softmax& softmax, const WantedEncoding& wanted) {
  // TFLite's softmax multiplies by a constant first.
  const Linear scaled = as_linear(node.input(0)).value_or(Linear{node.input(0)});
  const std::optional<Quantized> x = as_quantized(scaled.x);
  if (!x || !is_8_bit(x->dtype) || softmax.logarithm || scaled.scale <= 0) {
    return {};
  }
  constexpr double one = 0x1p30;
  std::vector<double> table(256);
  for (size_t distance = 0; distance < table.size(); ++distance) {
    const double exponent = -static_cast<double>(distance) * x->scale * scaled.scale;
    table[distance] = std::nearbyint(one * std::exp(exponent));
  }
  const Value exponentials =
      real_constant(x->stored.graph(), {DataType::int32, {std::ssize(table)}}, table);
  const Value result = apply(op::IntegerSoftmax{wanted.multiplier(1), wanted.output},
                             {move_axis(x->stored, softmax.axis, -1), exponentials});
  return move_axis(result, -1, softmax.axis);
}

/// Any axis, or two next to each other, are the spatial axes of some reshape to rank 4.
Value integer_resize(const Rewriter& rewriter, const Node& rows, const WantedEncoding& wanted) {
  const int axis = rows.op.as<op::Resize>()->axis;
  const Node* columns = rewriter.sole_producer<op::Resize>(rows.input(0));
  if (columns != nullptr && columns->op.as<op::Resize>()->axis != axis + 1) {
    return {};
  }
  const std::optional<Quantized> x = as_quantized((columns != nullptr ? *columns : rows).input(0));
  if (!x) {
    return {};
  }
  Graph& graph = x->stored.graph();
  const Shape& shape = x->stored.shape();
  const int64_t width = columns != nullptr ? shape[axis + 1] : 1;
  const Value image = reshape(x->stored, {count_between(shape, 0, axis), shape[axis], width, -1});
  const Value indices =
      columns != nullptr ? columns->input(1) : full(graph, {DataType::int32, {1, 1}}, 0);
  const Value weights =
      columns != nullptr ? columns->input(2) : full(graph, {DataType::float32, {1, 1}}, 1);
  const op::IntegerResize resize{x->zero, wanted.multiplier(x->scale), wanted.output};
  return reshape(apply(resize, {image, rows.input(1), rows.input(2), indices, weights}),
                 rows.output().shape());
}

class Quantizer {
 public:
  explicit Quantizer(const Rewriter& rewriter) : rewriter_(rewriter) {}

  /// x in the wanted encoding, made without a float tensor. Absent if it cannot be.
  Value quantize(Value x, const WantedEncoding& wanted, int depth = 0) const {
    if (is_static(x)) {
      return quantize_constant(x, wanted);
    }
    if (x.producer() == nullptr) {
      return {};
    }
    const std::optional<Quantized> quantized = as_quantized(x);
    if (quantized && wanted.is(*quantized)) {
      return quantized->stored;
    }
    x.graph().layer = x.producer()->layer;
    if (const Value result = quantize_by_table(x, wanted)) {
      return result;
    }
    if (rewriter_.readers(x) != 1) {
      return {};
    }
    if (const Value result = fold_arithmetic(*x.producer(), wanted)) {
      return result;
    }
    return depth < most_ops_between ? quantize_operands(*x.producer(), wanted, depth + 1) : Value();
  }

 private:
  static Value quantize_constant(Value x, const WantedEncoding& wanted) {
    const op::Requantize& output = wanted.output;
    const auto constant = [&](int32_t value) { return scalar(x.graph(), output.dtype, value); };
    const Value stored =
        ulna::quantize(folded(x), scalar_like(x, wanted.scale), constant(output.zero_point));
    return minimum(maximum(stored, constant(output.min)), constant(output.max));
  }

  Value fold_arithmetic(const Node& node, const WantedEncoding& wanted) const {
    if (const Value result = quantize_product(rewriter_, node.output(), wanted)) {
      return result;
    }
    if (const auto* binary = node.op.as<op::Binary>()) {
      return integer_binary(node, binary->kind, wanted);
    }
    if (const auto* pool = node.op.as<op::Pool>()) {
      return integer_pool(node, *pool, wanted);
    }
    if (const auto* reduce = node.op.as<op::Reduce>()) {
      return integer_reduce(node, *reduce, wanted);
    }
    if (const auto* softmax = node.op.as<op::Softmax>()) {
      return integer_softmax(node, *softmax, wanted);
    }
    return is_any<op::Resize>(node.op) ? integer_resize(rewriter_, node, wanted) : Value();
  }

  /// For the nodes that may as well come after the Quantize.
  Value quantize_operands(const Node& node, const WantedEncoding& wanted, int depth) const {
    const auto* unary = node.op.as<op::Unary>();
    if (unary != nullptr && unary->kind == op::UnaryKind::clamp && unary->alpha <= unary->beta) {
      return quantize(node.input(0), wanted.before_clamp(unary->alpha, unary->beta), depth);
    }
    Values operands = node.inputs;
    size_t count = operands.size();
    if (selects_elements(node)) {
      count = 1;
    } else if (is_any<op::Pad>(node.op)) {
      operands = {node.input(0), node.input(1) ? node.input(1) : scalar_like(node.input(0), 0)};
      count = 2;
    } else if (!is_any<op::Concat>(node.op)) {
      return {};
    }
    for (size_t i = 0; i < count; ++i) {
      operands[i] = quantize(operands[i], wanted, depth);
      if (!operands[i]) {
        return {};
      }
    }
    node.output().graph().layer = node.layer;
    return ulna::apply(node.op, std::move(operands));
  }

  const Rewriter& rewriter_;
};

}  // namespace

void fold_quantization(Graph& graph) {
  if (!has_any<op::Quantize>(graph)) {
    return;
  }
  graph.folds_dequantize = true;
  Rewriter rewriter(graph);
  const Quantizer quantizer(rewriter);
  rewriter.sweep([&](const Node& node) {
    const auto encoding = is_any<op::Quantize>(node.op) ? encoding_of(node) : std::nullopt;
    return encoding ? quantizer.quantize(node.input(0), WantedEncoding(*encoding)) : Value();
  });
}

}  // namespace ulna

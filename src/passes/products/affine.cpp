// Folds a constant scale or shift for each channel into the weights and bias of the op before it.

#include <algorithm>
#include <cmath>

#include "builder/compact_weights.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/normalize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

using op::BinaryKind;

/// The weights and bias of a Conv, ConvTranspose, MatMul or Normalize. Any but a product's weights
/// may be absent.
struct Parameters {
  Value weights;
  Value bias;
};

std::optional<Parameters> shifted(const Node& node, BinaryKind kind, Value vector) {
  const Value bias = node.input(2);
  if (!bias) {
    return Parameters{node.input(1), kind == BinaryKind::add ? vector : -vector};
  }
  if (!bias.constant()) {
    return std::nullopt;
  }
  return Parameters{node.input(1), binary(kind, bias, vector)};
}

/// Infinite weights would make NaN of a sum that the model has as finite, or as one infinity.
bool keeps_weights_finite(BinaryKind kind, Value vector) {
  // The square root of the largest float32, which leaves as much again for the weights.
  constexpr double largest_factor = 0x1p64;
  const std::vector<double> values = vector.constant().reals();
  return std::all_of(values.begin(), values.end(), [kind](double value) {
    return kind == BinaryKind::multiply ? std::abs(value) < largest_factor
                                        : std::abs(value) > 1 / largest_factor;
  });
}

std::optional<Parameters> scaled(const Node& node, BinaryKind kind, Value vector) {
  const Value weights = node.input(1);
  const Value bias = node.input(2);
  if ((weights && !weights.constant()) || (bias && !bias.constant())) {
    return std::nullopt;
  }
  // Scaled, they would have to be held as floats.
  if (weights && is_stored_in_blocks(weights.constant())) {
    return std::nullopt;
  }
  const Value scaled_bias = bias ? binary(kind, bias, vector) : Value();
  if (!weights) {
    const bool multiplies = kind == BinaryKind::multiply;
    return Parameters{multiplies ? vector : unary(op::UnaryKind::reciprocal, vector), scaled_bias};
  }
  const Value factors = along_axis(vector, channel_axis_of_weights(node), weights.rank());
  return Parameters{binary(kind, weights, factors), scaled_bias};
}

Value fold(const Rewriter& rewriter, const Node& node) {
  const std::optional<Channelwise> step = as_channelwise(node.output());
  if (!step || !step->vector.constant() || rewriter.readers(step->x) != 1) {
    return {};
  }
  const Value x = before_channel_reshape(step->x);
  const Node* producer =
      rewriter.sole_producer<op::Conv, op::ConvTranspose, op::MatMul, op::Normalize>(x);
  if (producer == nullptr) {
    return {};
  }
  const Value vector = broadcast_to(reshape(step->vector, {-1}), {x.dim(-1)});
  const bool shifts = step->kind == BinaryKind::add || step->kind == BinaryKind::subtract;
  const bool has_parameters = producer->input(1) || producer->input(2);
  const bool is_taken_as_it_is = !has_parameters && step->kind == BinaryKind::multiply;
  if (!shifts && !is_taken_as_it_is && !keeps_weights_finite(step->kind, step->vector)) {
    return {};
  }
  const std::optional<Parameters> parameters =
      shifts ? shifted(*producer, step->kind, vector) : scaled(*producer, step->kind, vector);
  if (!parameters) {
    return {};
  }
  x.graph().layer = producer->layer;
  return reshape(apply(producer->op, {producer->input(0), parameters->weights, parameters->bias}),
                 node.output().shape());
}

}  // namespace

void fold_affine(Graph& graph) {
  if (has_any<op::Binary>(graph)) {
    Rewriter rewriter(graph);
    rewriter.sweep([&](const Node& node) { return fold(rewriter, node); });
  }
}

}  // namespace ulna

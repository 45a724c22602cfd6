// Makes IntegerConv and IntegerMatMul of the products that have quantised operands.

#include "passes/quantization/integer_products.hpp"

#include <algorithm>
#include <cmath>

#include "ops/quantize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"

namespace ulna {
namespace {

using op::BinaryKind;
using Reals = std::vector<double>;

/// A bias and then batch normalisation, in its longest form.
constexpr size_t most_steps = 5;

/// The elements of a constant, with one for each channel even if they all share one.
Reals per_channel(Value constant, int64_t channels) {
  Reals reals = constant.constant().reals();
  reals.resize(channels, reals[0]);
  return reals;
}

/// In double precision, since float32 cannot hold every int32.
Reals read_static(Value vector, int64_t channels) {
  if (vector.constant()) {
    return per_channel(vector, channels);
  }
  const Node& dequantize = *vector.producer();
  Reals reals = per_channel(dequantize.input(0), channels);
  const Reals scales = per_channel(dequantize.input(1), channels);
  const Reals zeros = per_channel(dequantize.input(2), channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    reals[channel] = (reals[channel] - zeros[channel]) * scales[channel];
  }
  return reals;
}

/// The real result is sum * step + offset, for each channel.
struct Accumulator {
  Reals steps;
  Reals offsets;

  void apply(BinaryKind kind, Value vector) {
    const Reals reals = read_static(vector, std::ssize(steps));
    for (size_t channel = 0; channel < steps.size(); ++channel) {
      const double real = reals[channel];
      if (kind == BinaryKind::add || kind == BinaryKind::subtract) {
        offsets[channel] += kind == BinaryKind::add ? real : -real;
      } else {
        const double factor = kind == BinaryKind::multiply ? real : 1 / real;
        steps[channel] *= factor;
        offsets[channel] *= factor;
      }
    }
  }

  /// A bias whose scale is the step but for float rounding counts whole steps, as its writer meant.
  void add_bias(Value bias) {
    apply(BinaryKind::add, bias);
    if (bias.constant()) {
      return;
    }
    const Reals scales = per_channel(bias.producer()->input(1), std::ssize(steps));
    for (size_t channel = 0; channel < steps.size(); ++channel) {
      const double ratio = steps[channel] / scales[channel];
      if (std::abs(ratio - 1) < 1e-6) {
        offsets[channel] *= ratio;
      }
    }
  }
};

/// The offsets in whole steps. Absent if that is too coarse for the result, or too large to hold.
Value integer_bias(Graph& graph, const Accumulator& accumulator, const WantedEncoding& wanted) {
  Reals bias(accumulator.steps.size());
  for (size_t channel = 0; channel < bias.size(); ++channel) {
    const double step = accumulator.steps[channel];
    const double offset = accumulator.offsets[channel];
    bias[channel] = offset == 0 ? 0 : std::nearbyint(offset / step);
    const double error = std::abs(bias[channel] * step - offset);
    if (!(std::abs(bias[channel]) <= INT32_MAX && error <= wanted.scale / 2)) {
      return {};
    }
  }
  return real_constant(graph, {DataType::int32, {std::ssize(bias)}}, bias);
}

Value multipliers(Graph& graph, const Accumulator& accumulator, const WantedEncoding& wanted) {
  std::vector<float> values(accumulator.steps.size());
  for (size_t channel = 0; channel < values.size(); ++channel) {
    values[channel] = wanted.multiplier(accumulator.steps[channel]);
    if (!std::isfinite(values[channel])) {
      return {};
    }
  }
  return graph.add_constant(Constant::copied({values.data(), {std::ssize(values)}}));
}

/// The Dequantize that makes the second operand, if its parameters vary by output channel at most.
const Node* quantized_weights(const Node& product) {
  const Value weights = product.input(1);
  if (produced_by<op::Dequantize>(weights) == nullptr) {
    return nullptr;
  }
  const Node& dequantize = *weights.producer();
  const Value stored = dequantize.input(0);
  const Value scale = dequantize.input(1);
  const bool allowed_type = is_8_bit(stored.dtype()) ||
                            (stored.dtype() == DataType::int16 && is_any<op::MatMul>(product.op));
  if (!allowed_type || !scale.constant() || !dequantize.input(2).constant()) {
    return nullptr;
  }
  const int axis = channel_axis_of_weights(product) - weights.rank() + scale.rank();
  const int64_t channels = axis < 0 ? 1 : scale.dim(axis);
  return scale.count() == channels ? &dequantize : nullptr;
}

int64_t depth_of(const Node& product) {
  const Value weights = product.input(1);
  return is_any<op::Conv>(product.op) ? count_between(weights.shape(), 1, weights.rank())
                                      : product.input(0).dim(-1);
}

bool is_depthwise(const Node& product) {
  const auto* conv = product.op.as<op::Conv>();
  return conv != nullptr && conv->groups > 1 && product.input(1).dim(-1) == 1;
}

/// The most that an element can lie from its zero point.
double largest_step_count(DataType dtype) { return is_8_bit(dtype) ? 255 : 32768; }

/// For each channel, the sum of how far its weights lie from their zero point.
Reals magnitudes(const Node& product, const Node& weights) {
  const Value centred =
      cast(weights.input(0), DataType::float32) - cast(weights.input(2), DataType::float32);
  const Value rows = move_axis(centred, channel_axis_of_weights(product), 0);
  const Value distances = reshape(unary(op::UnaryKind::abs, rows), {rows.dim(0), -1});
  return reduce(op::ReduceKind::sum, distances, {1}, false).constant().reals();
}

/// Kernels sum in int32. A product that might outgrow that is much faster with floats than it would
/// be with int64.
bool fits_kernels(const Node& product, const Quantized& x, const Node& weights, Value bias) {
  const Value stored = weights.input(0);
  if (!is_8_bit(x.dtype) && x.zero != 0) {
    return false;
  }
  if (!is_8_bit(stored.dtype()) && !is_constant_within(weights.input(2), 1)) {
    return false;  // Only with zero points of 0 do such weights still fit 16 bits when centred.
  }
  if (is_depthwise(product) && is_8_bit(x.dtype)) {
    return true;
  }
  if (!stored.constant() && !(is_8_bit(x.dtype) && is_8_bit(stored.dtype()))) {
    return false;
  }
  const double largest_input = largest_step_count(x.dtype);
  Reals room = bias.constant().reals();
  for (double& value : room) {
    value = (INT32_MAX - std::abs(value)) / largest_input;
  }
  // Most layers fit whatever their weights, which then need not be read.
  const double most = static_cast<double>(depth_of(product)) * largest_step_count(stored.dtype());
  return std::ranges::all_of(room, [&](double value) { return most <= value; }) ||
         (stored.constant() &&
          std::ranges::equal(magnitudes(product, weights), room, std::less_equal()));
}

/// The integer form of a product, with these operands after the zero points.
Value apply_in_integers(const Node& product, const Quantized& x, const Node& weights,
                        const op::Requantize& output, Value bias = {}, Value factors = {}) {
  Graph& graph = x.stored.graph();
  const int64_t channels = product.output().dim(-1);
  const Value zeros =
      real_constant(graph, {DataType::int32, {channels}}, per_channel(weights.input(2), channels));
  const auto* conv = product.op.as<op::Conv>();
  const Op op = conv != nullptr ? Op(op::IntegerConv{*conv, output})
                                : Op(op::IntegerMatMul{*product.op.as<op::MatMul>(), output});
  graph.layer = product.layer;
  return apply(op, {x.stored, weights.input(0), scalar(graph, DataType::int32, x.zero), zeros, bias,
                    factors});
}

/// `steps` are what follows the product, last first.
Value integer_product(const Node& product, const std::vector<Channelwise>& steps,
                      const WantedEncoding& wanted) {
  const std::optional<Quantized> x = as_quantized(product.input(0));
  const Node* weights = quantized_weights(product);
  const Value float_bias = product.input(2);
  if (!x || weights == nullptr || (float_bias && !is_static(float_bias))) {
    return {};
  }
  const int64_t channels = product.output().dim(-1);
  Accumulator accumulator{per_channel(weights->input(1), channels), Reals(channels)};
  for (double& step : accumulator.steps) {
    step *= x->scale;
  }
  if (float_bias) {
    accumulator.add_bias(float_bias);
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    accumulator.apply(step->kind, step->vector);
  }

  Graph& graph = x->stored.graph();
  const Value bias = integer_bias(graph, accumulator, wanted);
  const Value factors = multipliers(graph, accumulator, wanted);
  if (!bias || !factors || !fits_kernels(product, *x, *weights, bias)) {
    return {};
  }
  return apply_in_integers(product, *x, *weights, wanted.output, bias, factors);
}

/// float32(sum) * step + bias
Value scaled_sums(const Node& product) {
  constexpr int64_t longest_sum = INT32_MAX / (255 * 255);
  if (!is_any<op::Conv, op::MatMul>(product.op) || is_depthwise(product) ||
      depth_of(product) > longest_sum) {
    return {};
  }
  const std::optional<Quantized> x = as_quantized(product.input(0));
  const Node* weights = quantized_weights(product);
  if (!x || weights == nullptr || !is_8_bit(x->dtype) || !is_8_bit(weights->input(0).dtype())) {
    return {};
  }
  const Value sums = cast(apply_in_integers(product, *x, *weights, {}), DataType::float32);
  const Value y = sums * (reshape(weights->input(1), {-1}) * x->scale);
  return product.input(2) ? y + product.input(2) : y;
}

}  // namespace

Value quantize_product(const Rewriter& rewriter, Value x, const WantedEncoding& wanted) {
  const Shape shape = x.shape();
  std::vector<Channelwise> steps;
  while (steps.size() <= most_steps && x.producer() != nullptr && rewriter.readers(x) == 1) {
    if (is_any<op::Conv, op::MatMul>(x.producer()->op)) {
      const Value result = integer_product(*x.producer(), steps, wanted);
      return result ? reshape(result, shape) : Value();
    }
    const std::optional<Channelwise> step = as_channelwise(x);
    if (!step || rewriter.readers(step->x) != 1) {
      break;
    }
    steps.push_back(*step);
    x = before_channel_reshape(step->x);
  }
  return {};
}

void sum_products_in_integers(Graph& graph) {
  if (has_any<op::Dequantize>(graph)) {
    Rewriter(graph).sweep(&scaled_sums);
  }
}

}  // namespace ulna

// Operators that compute each element from the same element of their operands.

#include <algorithm>
#include <cmath>

#include "formats/tflite/definition.hpp"

namespace ulna::tflite {
namespace {

using op::BinaryKind;
using op::UnaryKind;

template <UnaryKind kind>
void map(const Call& call) {
  call.set_output(unary(kind, call.input(0)));
}

template <Activation activation>
void rectify(const Call& call) {
  call.set_output(activate(call.input(0), activation));
}

template <BinaryKind kind>
void combine(const Call& call) {
  call.set_output(binary(kind, call.input(0), call.input(1)));
}

template <BinaryKind kind>
void combine_swapped(const Call& call) {
  call.set_output(binary(kind, call.input(1), call.input(0)));
}

template <BinaryKind kind, class Options>
void arithmetic(const Call& call) {
  call.set_activated<Options>(binary(kind, call.input(0), call.input(1)));
}

void relu_0_to_1(const Call& call) { call.set_output(clamp(call.input(0), 0, 1)); }

void elu(const Call& call) { call.set_output(unary(UnaryKind::elu, call.input(0), 1)); }

void leaky_relu(const Call& call) {
  const float alpha = call.options<schema::LeakyReluOptions>().alpha();
  call.set_output(unary(UnaryKind::leaky_relu, call.input(0), alpha));
}

void gelu(const Call& call) {
  const bool approximate = call.options<schema::GeluOptions>().approximate();
  call.set_output(unary(approximate ? UnaryKind::gelu_tanh : UnaryKind::gelu, call.input(0)));
}

void square(const Call& call) {
  const Value x = call.input(0);
  call.set_output(x * x);
}

void squared_difference(const Call& call) {
  const Value difference = call.input(0) - call.input(1);
  call.set_output(difference * difference);
}

void add_n(const Call& call) {
  Value sum = call.input(0);
  for (size_t i = 1; i < call.source.inputs.size(); ++i) {
    sum = sum + call.input(i);
  }
  call.set_output(sum);
}

/// LiteRT keeps the count below the type's width.
void right_shift(const Call& call) {
  const Value x = call.stored(0);
  const auto widest = static_cast<float>(8 * size_of(x.dtype()) - 1);
  call.set_stored(binary(BinaryKind::shift_right, x, clamp(call.stored(1), 0, widest)));
}

void select_v2(const Call& call) {
  call.set_stored(select(call.stored(0), call.rescaled(1), call.rescaled(2)));
}

/// A vector as the condition picks along the first axis.
void select_v1(const Call& call) {
  Value condition = call.stored(0);
  if (condition.rank() == 1 && call.stored(1).rank() > 1) {
    condition = along_axis(condition, 0, call.stored(1).rank());
  }
  call.set_stored(select(condition, call.rescaled(1), call.rescaled(2)));
}

void cast_stored(const Call& call) { call.set_stored(cast(call.stored(0), call.output_type())); }

/// Quantises, dequantises, or does both, as the two tensors' types say.
void convert(const Call& call) {
  const auto& quantization = call.source.input(0).quantization;
  const DataType precise = real_type_for(call.output_type());
  const Value real =
      quantization ? dequantize(call.stored(0), *quantization, precise) : call.stored(0);
  require(is_float(real.dtype()), "the input is {}, but has no scale", real.dtype());
  call.set_output(is_float(call.output_type()) ? cast(real, call.output_type()) : real);
}

void check_fake_quant(const Operator& source) {
  const auto& options = source.options<schema::FakeQuantOptions>();
  require(options.num_bits() >= 2 && options.num_bits() <= 16,
          "num_bits is {}, but must be 2 to 16", options.num_bits());
  require(options.min() < options.max(), "min {} must be below max {}", options.min(),
          options.max());
}

/// Rounds to a grid from min to max, which is first nudged so that zero lies on it.
void fake_quant(const Call& call) {
  const auto& options = call.options<schema::FakeQuantOptions>();
  const auto steps =
      static_cast<float>((1 << options.num_bits()) - (options.narrow_range() ? 2 : 1));
  const float scale = (options.max() - options.min()) / steps;
  const float zero = std::round(std::clamp(-options.min() / scale, 0.0F, steps));
  const float low = -zero * scale;
  const Value shifted = clamp(call.input(0), low, (steps - zero) * scale) - low;
  call.set_output(unary(UnaryKind::floor, shifted * (1 / scale) + 0.5) * scale + low);
}

/// Counts the boundaries at or below each element.
void bucketize(const Call& call) {
  const auto given = span_of(call.options<schema::BucketizeOptions>().boundaries());
  require(std::is_sorted(given.begin(), given.end()), "the boundaries must be in rising order");
  const TensorType type{DataType::float64, {static_cast<int64_t>(given.size())}};
  const Value boundaries =
      real_constant(call.graph(), type, std::vector<double>(given.begin(), given.end()));
  const Value x = unsqueeze(cast(call.input(0), type.dtype), {-1});
  const Value passed = cast(binary(BinaryKind::less_equal, boundaries, x), DataType::int32);
  call.set_stored(reduce(op::ReduceKind::sum, passed, {-1}, false));
}

constexpr Definition elementwise_table[] = {
    {"ABS", map<UnaryKind::abs>},
    {"ADD", arithmetic<BinaryKind::add, schema::AddOptions>, check_fused<schema::AddOptions>},
    {"ADD_N", add_n},
    {"ATAN2", combine<BinaryKind::atan2>},
    {"BITWISE_XOR", combine<BinaryKind::bitwise_xor>},
    {"BUCKETIZE", bucketize},
    {"CAST", cast_stored},
    {"CEIL", map<UnaryKind::ceil>},
    {"COS", map<UnaryKind::cos>},
    {"DEQUANTIZE", convert},
    {"DIV", arithmetic<BinaryKind::divide, schema::DivOptions>, check_fused<schema::DivOptions>},
    {"ELU", elu},
    {"EQUAL", combine<BinaryKind::equal>},
    {"EXP", map<UnaryKind::exp>},
    {"FAKE_QUANT", fake_quant, check_fake_quant},
    {"FLOOR", map<UnaryKind::floor>},
    {"FLOOR_DIV", combine<BinaryKind::floor_divide>},
    {"FLOOR_MOD", combine<BinaryKind::modulo>},
    {"GELU", gelu},
    {"GREATER", combine_swapped<BinaryKind::less>},
    {"GREATER_EQUAL", combine_swapped<BinaryKind::less_equal>},
    {"HARD_SWISH", map<UnaryKind::hard_swish>},
    {"LEAKY_RELU", leaky_relu},
    {"LESS", combine<BinaryKind::less>},
    {"LESS_EQUAL", combine<BinaryKind::less_equal>},
    {"LOG", map<UnaryKind::log>},
    {"LOGICAL_AND", combine<BinaryKind::bitwise_and>},
    {"LOGICAL_NOT", map<UnaryKind::logical_not>},
    {"LOGICAL_OR", combine<BinaryKind::bitwise_or>},
    {"LOGISTIC", map<UnaryKind::sigmoid>},
    {"MAXIMUM", combine<BinaryKind::maximum>},
    {"MINIMUM", combine<BinaryKind::minimum>},
    {"MUL", arithmetic<BinaryKind::multiply, schema::MulOptions>, check_fused<schema::MulOptions>},
    {"NEG", map<UnaryKind::negate>},
    {"NOT_EQUAL", combine<BinaryKind::not_equal>},
    {"POW", combine<BinaryKind::power>},
    {"PRELU", combine<BinaryKind::prelu>},
    {"QUANTIZE", convert},
    {"RELU", rectify<Activation::RELU>},
    {"RELU6", rectify<Activation::RELU6>},
    {"RELU_0_TO_1", relu_0_to_1},
    {"RELU_N1_TO_1", rectify<Activation::RELU_N1_TO_1>},
    {"RIGHT_SHIFT", right_shift},
    {"ROUND", map<UnaryKind::round>},
    {"RSQRT", map<UnaryKind::rsqrt>},
    {"SELECT", select_v1},
    {"SELECT_V2", select_v2},
    {"SIGN", map<UnaryKind::sign>},
    {"SIN", map<UnaryKind::sin>},
    {"SQRT", map<UnaryKind::sqrt>},
    {"SQUARE", square},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"STABLEHLO_ADD", combine<BinaryKind::add>},
    {"STABLEHLO_AND", combine<BinaryKind::bitwise_and>},
    {"STABLEHLO_MAXIMUM", combine<BinaryKind::maximum>},
    {"STABLEHLO_MINIMUM", combine<BinaryKind::minimum>},
    {"STABLEHLO_MULTIPLY", combine<BinaryKind::multiply>},
    {"STABLEHLO_SHIFT_LEFT", combine<BinaryKind::shift_left>},
    {"SUB", arithmetic<BinaryKind::subtract, schema::SubOptions>, check_fused<schema::SubOptions>},
    {"TANH", map<UnaryKind::tanh>},
};

}  // namespace

Family elementwise_operators() { return elementwise_table; }

}  // namespace ulna::tflite

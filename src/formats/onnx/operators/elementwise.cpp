#include "formats/onnx/operators/elementwise.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/data_type.hpp"
#include "formats/onnx/table.hpp"
#include "ops/bitcast.hpp"

namespace ulna::onnx {
namespace {

using op::BinaryKind;
using op::UnaryKind;

template <BinaryKind kind>
Value lower_swapped(const Call& call) {
  return binary(kind, call.input(1), call.input(0));
}

template <BinaryKind kind>
Value lower_variadic(const Call& call) {
  Value result = call.input(0);
  for (const Value next : call.inputs(1)) {
    result = binary(kind, result, next);
  }
  return result;
}

Value lower_mean(const Call& call) {
  return lower_variadic<BinaryKind::add>(call) / static_cast<double>(call.node.input_count);
}

Value lower_mod(const Call& call) {
  const auto kind = call.node.flag("fmod") ? BinaryKind::remainder : BinaryKind::modulo;
  return binary(kind, call.input(0), call.input(1));
}

/// Up to this, a float of the type holds every integer.
double largest_exact_integer(DataType dtype) {
  switch (dtype) {
    case DataType::bfloat16:
      return 0x1p8;
    case DataType::float16:
      return 0x1p11;
    case DataType::float32:
      return 0x1p24;
    default:
      return 0x1p53;
  }
}

/// Whether a cast of these integers to a float type is sure to round none of them.
bool casts_exactly(Value integers, DataType dtype) {
  return integers.constant() && std::ranges::all_of(integers.constant().reals(), [&](double value) {
           return std::abs(value) < largest_exact_integer(dtype);
         });
}

/// A cast makes a large odd exponent even, so the sign is worked out from the integers.
Value power_to_integers(Value base, Value exponent) {
  const Value x = size_of(base.dtype()) < sizeof(float) ? cast(base, DataType::float32) : base;
  const Value magnitude =
      binary(BinaryKind::power, unary(UnaryKind::abs, x), cast(exponent, x.dtype()));
  const Value is_odd =
      cast(binary(BinaryKind::bitwise_and, exponent, scalar_like(exponent, 1)), DataType::boolean);
  // The reciprocal shows the sign of a zero.
  const Value is_negative = less(x + unary(UnaryKind::reciprocal, x), scalar_like(x, 0));
  return cast(select(binary(BinaryKind::bitwise_and, is_odd, is_negative), -magnitude, magnitude),
              base.dtype());
}

/// The exponent may have another type than the base, whose type the result has.
Value lower_pow(const Call& call) {
  const DataType base = call.input(0).dtype();
  const DataType exponent = call.input(1).dtype();
  if (is_float(base) && is_integer(exponent) && !casts_exactly(call.input(1), base)) {
    return power_to_integers(call.input(0), call.input(1));
  }
  const bool base_suffices = !is_float(exponent) || exponent == base ||
                             (is_float(base) && size_of(exponent) < size_of(base));
  const DataType common = base_suffices ? base : DataType::float64;
  return cast(binary(BinaryKind::power, cast(call.input(0), common), cast(call.input(1), common)),
              base);
}

Value lower_bit_shift(const Call& call) {
  const bool left = call.node.text("direction") == "LEFT";
  return binary(left ? BinaryKind::shift_left : BinaryKind::shift_right, call.input(0),
                call.input(1));
}

Value lower_is_inf(const Call& call) {
  const Value x = call.input(0);
  const bool positive = call.node.flag("detect_positive", true);
  const bool negative = call.node.flag("detect_negative", true);
  if (!positive && !negative) {
    return full(call.graph(), {DataType::boolean, x.shape()}, 0);
  }
  return equal(positive && negative ? unary(UnaryKind::abs, x) : x,
               scalar_like(x, positive ? INFINITY : -INFINITY));
}

/// A bound that is an attribute before opset 11, and an optional input from then on.
Value clip_bound(const Call& call, std::string_view name, size_t index) {
  if (call.node.has(name)) {
    return scalar_like(call.input(0), call.node.real(name));
  }
  return call.input(index) ? reshape(call.input(index), {}) : Value();
}

Value lower_clip(const Call& call) {
  Value x = call.input(0);
  const Value low = clip_bound(call, "min", 1);
  const Value high = clip_bound(call, "max", 2);
  const std::optional<double> fixed_low = low ? constant_scalar(low) : -INFINITY;
  const std::optional<double> fixed_high = high ? constant_scalar(high) : INFINITY;
  const bool fits_float = x.dtype() == DataType::float32 || is_16_bit_float(x.dtype());
  if (fits_float && fixed_low && fixed_high && *fixed_low <= *fixed_high) {
    return clamp(x, *fixed_low, *fixed_high);
  }
  x = low ? maximum(x, low) : x;
  return high ? minimum(x, high) : x;
}

Value lower_where(const Call& call) { return select(call.input(0), call.input(1), call.input(2)); }

Value lower_cast(const Call& call) {
  return cast(call.input(0), data_type(call.node.integer("to")));
}

Value lower_bit_cast(const Call& call) {
  const Value x = call.input(0);
  const DataType dtype = data_type(call.node.integer("to"));
  require(size_of(x.dtype()) == size_of(dtype), "{} and {} differ in size", x.dtype(), dtype);
  return apply(op::Bitcast{dtype}, {x});
}

Value lower_cast_like(const Call& call) { return cast(call.input(0), call.input(1).dtype()); }

/// Refuses a target type as the model is read, so that it is listed with the other blockers.
void check_target_type(BoundNode& node, Program& /*program*/) { data_type(node.integer("to")); }

// `saturate` and `round_mode` bear only on float8 types, which are refused. Before opset 7,
// `broadcast` permits what is now the rule.
constexpr Operator elementwise_table[] = {
    {"Abs", lower_unary<UnaryKind::abs>},
    {"Acos", lower_unary<UnaryKind::acos>},
    {"Acosh", lower_unary<UnaryKind::acosh>},
    {"Add", lower_binary<BinaryKind::add>, "broadcast"},
    {"And", lower_binary<BinaryKind::bitwise_and>, "broadcast"},
    {"Asin", lower_unary<UnaryKind::asin>},
    {"Asinh", lower_unary<UnaryKind::asinh>},
    {"Atan", lower_unary<UnaryKind::atan>},
    {"Atanh", lower_unary<UnaryKind::atanh>},
    {.name = "BitCast", .lower = lower_bit_cast, .attributes = "to", .prepare = check_target_type},
    {"BitShift", lower_bit_shift, "direction=LEFT|RIGHT"},
    {"BitwiseAnd", lower_binary<BinaryKind::bitwise_and>},
    {"BitwiseNot", lower_unary<UnaryKind::bitwise_not>},
    {"BitwiseOr", lower_binary<BinaryKind::bitwise_or>},
    {"BitwiseXor", lower_binary<BinaryKind::bitwise_xor>},
    {.name = "Cast",
     .lower = lower_cast,
     .attributes = "round_mode saturate to",
     .prepare = check_target_type},
    {"CastLike", lower_cast_like, "round_mode saturate"},
    {"Ceil", lower_unary<UnaryKind::ceil>},
    {"Clip", lower_clip, "max min"},
    {"Cos", lower_unary<UnaryKind::cos>},
    {"Cosh", lower_unary<UnaryKind::cosh>},
    {"Div", lower_binary<BinaryKind::divide>, "broadcast"},
    {"Equal", lower_binary<BinaryKind::equal>, "broadcast"},
    {"Erf", lower_unary<UnaryKind::erf>},
    {"Exp", lower_unary<UnaryKind::exp>},
    {"Floor", lower_unary<UnaryKind::floor>},
    {"Greater", lower_swapped<BinaryKind::less>, "broadcast"},
    {"GreaterOrEqual", lower_swapped<BinaryKind::less_equal>},
    {"IsInf", lower_is_inf, "detect_negative detect_positive"},
    {"IsNaN", lower_unary<UnaryKind::is_nan>},
    {"Less", lower_binary<BinaryKind::less>, "broadcast"},
    {"LessOrEqual", lower_binary<BinaryKind::less_equal>},
    {"Log", lower_unary<UnaryKind::log>},
    {"Max", lower_variadic<BinaryKind::maximum>},
    {"Mean", lower_mean},
    {"Min", lower_variadic<BinaryKind::minimum>},
    {"Mod", lower_mod, "fmod"},
    {"Mul", lower_binary<BinaryKind::multiply>, "broadcast"},
    {"Neg", lower_unary<UnaryKind::negate>},
    {"Not", lower_unary<UnaryKind::logical_not>},
    {"Or", lower_binary<BinaryKind::bitwise_or>, "broadcast"},
    {"Pow", lower_pow, "broadcast"},
    {"Reciprocal", lower_unary<UnaryKind::reciprocal>},
    {"Round", lower_unary<UnaryKind::round>},
    {"Sign", lower_unary<UnaryKind::sign>},
    {"Sin", lower_unary<UnaryKind::sin>},
    {"Sinh", lower_unary<UnaryKind::sinh>},
    {"Sqrt", lower_unary<UnaryKind::sqrt>},
    {"Sub", lower_binary<BinaryKind::subtract>, "broadcast"},
    {"Sum", lower_variadic<BinaryKind::add>},
    {"Tan", lower_unary<UnaryKind::tan>},
    {"Where", lower_where},
    {"Xor", lower_binary<BinaryKind::bitwise_xor>, "broadcast"},
};

}  // namespace

Operators elementwise_operators() { return elementwise_table; }

}  // namespace ulna::onnx

#include "ops/binary.hpp"

#include <functional>

#include "base/walk.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"

namespace ulna::op {
namespace {

template <class T>
bool is_negative(T value) {
  return std::less<T>()(value, 0);
}

/// What a division that rounds toward zero leaves, and for integers its quotient.
template <class T>
struct Division {
  Division(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      rest = std::fmod(a, b);
    } else if (b == 0) {
      fail(ErrorKind::invalid_input, "the integer {} is divided by zero", a);
    } else if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
      quotient = minus<T>(0, a);  // The processor traps on the lowest int64 over -1.
    } else {
      quotient = a / b;
      rest = a % b;
    }
    is_above_floor = rest != 0 && is_negative(rest) != is_negative(b);
  }

  T quotient = 0;
  T rest = 0;
  bool is_above_floor = false;
};

template <class T>
T integer_power(T base, T exponent) {
  if (is_negative(exponent)) {
    base = Division<T>(1, base).quotient;
  }
  T result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) {
      result = times(result, base);
    }
    base = times(base, base);
  }
  return result;
}

/// The kinds that floats and integers do differently.
double compute_by_domain(BinaryKind kind, double a, double b) {
  using enum BinaryKind;
  switch (kind) {
    case divide:
      return a / b;
    case floor_divide:
      return std::floor(a / b);
    case power:
      return std::pow(a, b);
    default:
      return std::atan2(a, b);
  }
}

template <class T>
T compute_by_domain(BinaryKind kind, T a, T b) {
  const bool shifts_all_out = static_cast<uint64_t>(b) >= 64;
  using enum BinaryKind;
  switch (kind) {
    case divide:
      return Division(a, b).quotient;
    case floor_divide: {
      const Division division(a, b);
      return division.quotient - (division.is_above_floor ? 1 : 0);
    }
    case power:
      return integer_power(a, b);
    case bitwise_and:
      return a & b;
    case bitwise_or:
      return a | b;
    case bitwise_xor:
      return a ^ b;
    case shift_left:
      return shifts_all_out ? 0 : a << b;
    default:
      return shifts_all_out ? -static_cast<T>(is_negative(a)) : a >> b;
  }
}

template <class T>
T compute(BinaryKind kind, T a, T b) {
  using enum BinaryKind;
  switch (kind) {
    case add:
      return plus(a, b);
    case subtract:
      return minus(a, b);
    case multiply:
      return times(a, b);
    case modulo: {
      const Division division(a, b);
      return division.is_above_floor ? division.rest + b : division.rest;
    }
    case remainder:
      return Division(a, b).rest;
    case minimum:
      return smaller(a, b);
    case maximum:
      return larger(a, b);
    case prelu:
      return is_negative(a) ? times(a, b) : a;
    case equal:
      return a == b;
    case not_equal:
      return a != b;
    case less:
      return a < b;
    case less_equal:
      return a <= b;
    default:
      return compute_by_domain(kind, a, b);
  }
}

bool compares(BinaryKind kind) { return kind >= BinaryKind::equal; }

bool accepts(BinaryKind kind, DataType dtype) {
  using enum BinaryKind;
  switch (kind) {
    case atan2:
      return is_float(dtype);
    case bitwise_and:
    case bitwise_or:
    case bitwise_xor:
      return !is_float(dtype);
    case shift_left:
    case shift_right:
      return is_integer(dtype);
    case minimum:
    case maximum:
      return true;
    default:
      return compares(kind) || dtype != DataType::boolean;
  }
}

/// Folding a batch norm into weights takes these at load time.
template <class Function>
void combine_floats(const Walk& walk, Inputs in, Outputs out, Function function) {
  const auto* a = static_cast<const float*>(in[0].data);
  const auto* b = static_cast<const float*>(in[1].data);
  auto* y = static_cast<float*>(out[0].data);
  const Walk::Offsets steps = walk.steps();
  walk.for_each_run(0, walk.count(), [&](const Walk::Offsets& at, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      y[at[0] + i] = function(a[at[1] + i * steps[1]], b[at[2] + i * steps[2]]);
    }
  });
}

}  // namespace

std::string_view to_string(BinaryKind value) {
  constexpr std::string_view names[] = {
      "add",         "subtract",   "multiply",    "divide",     "floor_divide", "modulo",
      "remainder",   "power",      "minimum",     "maximum",    "prelu",        "atan2",
      "bitwise_and", "bitwise_or", "bitwise_xor", "shift_left", "shift_right",  "equal",
      "not_equal",   "less",       "less_equal"};
  static_assert(std::size(names) == static_cast<size_t>(BinaryKind::less_equal) + 1);
  return names[static_cast<size_t>(value)];
}

OutputTypes Binary::infer(InputTypes in) const {
  const DataType dtype = in[0].dtype;
  require(in[1].dtype == dtype, "{} needs operands of one type, but has {} and {}", kind, in[0],
          in[1]);
  require(accepts(kind, dtype), "{} is not defined for {}", kind, dtype);
  return {{compares(kind) ? DataType::boolean : dtype, broadcast_shapes(in[0].shape, in[1].shape)}};
}

void Binary::evaluate(Inputs in, Outputs out) const {
  const TensorView& a = in[0];
  const TensorView& b = in[1];
  const Walk walk = Walk::broadcast(out[0].shape, {a.shape, b.shape});
  if (a.dtype == DataType::float32 && kind == BinaryKind::add) {
    return combine_floats(walk, in, out, std::plus());
  }
  if (a.dtype == DataType::float32 && kind == BinaryKind::multiply) {
    return combine_floats(walk, in, out, std::multiplies());
  }
  in_domain(a.dtype, [&]<class T>(T) {
    walk.for_each([&](const Walk::Offsets& at) {
      set_element(out[0], at[0], compute(kind, element<T>(a, at[1]), element<T>(b, at[2])));
    });
  });
}

OutputTypes Select::infer(InputTypes in) const {
  require_dtype(in[0], DataType::boolean, "the condition");
  require_dtype(in[2], in[1].dtype, "the second choice");
  return {{in[1].dtype, broadcast_shapes(in[0].shape, broadcast_shapes(in[1].shape, in[2].shape))}};
}

void Select::evaluate(Inputs in, Outputs out) const {
  const Walk walk = Walk::broadcast(out[0].shape, {in[0].shape, in[1].shape, in[2].shape});
  in_domain(out[0].dtype, [&]<class T>(T) {
    walk.for_each([&](const Walk::Offsets& at) {
      const bool holds = integer_at(in[0], at[1]) != 0;
      set_element(out[0], at[0], holds ? element<T>(in[1], at[2]) : element<T>(in[2], at[3]));
    });
  });
}

}  // namespace ulna::op

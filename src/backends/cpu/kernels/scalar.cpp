#include <limits>

#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/kernels/simd.hpp"

// Plain loops over elements of many types, which the compiler vectorises.

namespace ulna::cpu {
namespace {

using op::BinaryKind;

/// Any byte but zero is true.
enum class Flag : uint8_t {};
enum class Half : uint16_t {};

ULNA_INLINE bool is_set(Flag flag) { return flag != Flag{}; }

/// The kernel that gives function(inputs...) for each element.
template <class... Inputs, class Function>
DenseKernel map(Function) {
  return [](Stretch stretch) {
    [stretch]<size_t... slot>(std::index_sequence<slot...>) {
      auto* y = static_cast<std::invoke_result_t<Function, Inputs...>*>(stretch.output);
      for (int64_t i = 0; i < stretch.size; ++i) {
        y[i] = Function()(static_cast<const Inputs*>(stretch.inputs[slot])[i]...);
      }
    }
    (std::index_sequence_for<Inputs...>());
  };
}

/// A choice that the compiler cannot turn into a branch, which would keep its loop scalar.
ULNA_INLINE uint32_t choose(bool condition, uint32_t if_true, uint32_t if_false) {
  return if_false ^ ((if_true ^ if_false) & -static_cast<uint32_t>(condition));
}

/// The exponent's bias is 127 in a float and 15 in a half.
constexpr uint32_t bias_change = 112U << 23;

ULNA_INLINE float from_half(Half half) {
  const auto bits = static_cast<uint32_t>(half);
  const auto magnitude = static_cast<int32_t>(bits & 0x7fff);
  const uint32_t normal = (magnitude << 13) + (magnitude < 0x7c00 ? bias_change : 2 * bias_change);
  const auto subnormal = bits_as<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return bits_as<float>(choose(magnitude < 0x400, subnormal, normal) | (bits & 0x8000) << 16);
}

ULNA_INLINE Half to_half(float value) {
  const auto bits = bits_as<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  const uint32_t normal = (magnitude - bias_change + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Just above 0.5, floats are as far apart as subnormal halves are.
  const uint32_t subnormal = bits_as<uint32_t>(bits_as<float>(magnitude) + 0.5F) & 0x7ff;
  const uint32_t finite = choose(magnitude < bits_as<uint32_t>(0x1p-14F), subnormal, normal);
  const uint32_t special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  const uint32_t result = choose(magnitude < bits_as<uint32_t>(65520.0F), finite, special);
  return static_cast<Half>(result | (bits >> 16 & 0x8000));
}

template <class To, class From>
ULNA_INLINE To convert(From x) {
  if constexpr (std::is_same_v<From, Flag>) {
    return static_cast<To>(is_set(x));
  } else if constexpr (std::is_same_v<To, Flag>) {
    return static_cast<Flag>(x != 0);
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) {
    constexpr To low = std::numeric_limits<To>::min();
    constexpr To high = std::numeric_limits<To>::max();
    if (x > static_cast<float>(low)) {
      return x < static_cast<float>(high) ? static_cast<To>(x) : high;
    }
    return __builtin_isnan(x) ? 0 : low;
  } else {
    return static_cast<To>(x);
  }
}

/// What `make` gives for an element of the type, or null for a rare type.
template <class Maker>
DenseKernel for_common_type(DataType dtype, const Maker& make) {
  switch (dtype) {
    case DataType::boolean:
      return make(Flag{});
    case DataType::int8:
      return make(int8_t{});
    case DataType::uint8:
      return make(uint8_t{});
    case DataType::int32:
      return make(int32_t{});
    case DataType::int64:
      return make(int64_t{});
    case DataType::float32:
      return make(float{});
    default:
      return nullptr;
  }
}

DenseKernel cast_kernel(DataType from, DataType to) {
  if (from == DataType::float16 && to == DataType::float32) {
    return map<Half>([](Half x) { return from_half(x); });
  }
  if (from == DataType::float32 && to == DataType::float16) {
    return map<float>([](float x) { return to_half(x); });
  }
  return for_common_type(from, [to]<class From>(From) {
    return for_common_type(
        to, []<class To>(To) { return map<From>([](From x) { return convert<To>(x); }); });
  });
}

DenseKernel unary_kernel(op::UnaryKind kind, DataType dtype) {
  if (kind == op::UnaryKind::logical_not) {
    return map<Flag>([](Flag x) { return !is_set(x); });
  }
  if (kind == op::UnaryKind::is_nan && dtype == DataType::float32) {
    return map<float>([](float x) { return __builtin_isnan(x) != 0; });
  }
  return nullptr;
}

DenseKernel logic_kernel(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::bitwise_and:
      return map<Flag, Flag>([](Flag a, Flag b) { return is_set(a) && is_set(b); });
    case BinaryKind::bitwise_or:
      return map<Flag, Flag>([](Flag a, Flag b) { return is_set(a) || is_set(b); });
    case BinaryKind::bitwise_xor:
    case BinaryKind::not_equal:
      return map<Flag, Flag>([](Flag a, Flag b) { return is_set(a) != is_set(b); });
    case BinaryKind::equal:
      return map<Flag, Flag>([](Flag a, Flag b) { return is_set(a) == is_set(b); });
    default:
      return nullptr;
  }
}

/// The processor traps on the lowest value over -1.
template <class T>
ULNA_INLINE T quotient(T a, T b) {
  return b == -1 ? static_cast<T>(-static_cast<uint64_t>(a)) : static_cast<T>(a / b);
}

template <class T>
ULNA_INLINE T rest(T a, T b) {
  return b == -1 ? 0 : a % b;
}

/// Whether rounding toward zero rounds the quotient up.
template <class T>
ULNA_INLINE bool rounds_up(T a, T b) {
  return rest(a, b) != 0 && (a < 0) != (b < 0);
}

template <class T>
DenseKernel arithmetic_kernel(BinaryKind kind) {
  using U = std::make_unsigned_t<T>;  // Wraps round.
  switch (kind) {
    case BinaryKind::add:
      return map<U, U>([](U a, U b) { return a + b; });
    case BinaryKind::subtract:
      return map<U, U>([](U a, U b) { return a - b; });
    case BinaryKind::multiply:
      return map<U, U>([](U a, U b) { return a * b; });
    case BinaryKind::divide:
      return map<T, T>([](T a, T b) { return quotient(a, b); });
    case BinaryKind::remainder:
      return map<T, T>([](T a, T b) { return rest(a, b); });
    case BinaryKind::floor_divide:
      return map<T, T>([](T a, T b) { return quotient(a, b) - (rounds_up(a, b) ? 1 : 0); });
    case BinaryKind::modulo:
      return map<T, T>([](T a, T b) { return rest(a, b) + (rounds_up(a, b) ? b : 0); });
    default:
      return nullptr;
  }
}

template <class T>
DenseKernel number_kernel(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::equal:
      return map<T, T>([](T a, T b) { return a == b; });
    case BinaryKind::not_equal:
      return map<T, T>([](T a, T b) { return a != b; });
    case BinaryKind::less:
      return map<T, T>([](T a, T b) { return a < b; });
    case BinaryKind::less_equal:
      return map<T, T>([](T a, T b) { return a <= b; });
    default:
      break;
  }
  if constexpr (std::is_integral_v<T>) {
    if (kind == BinaryKind::minimum) {
      return map<T, T>([](T a, T b) { return a < b ? a : b; });
    }
    if (kind == BinaryKind::maximum) {
      return map<T, T>([](T a, T b) { return a > b ? a : b; });
    }
    if constexpr (sizeof(T) >= 4) {
      return arithmetic_kernel<T>(kind);
    }
  }
  return nullptr;
}

DenseKernel binary_kernel(BinaryKind kind, DataType dtype) {
  return for_common_type(dtype, [kind]<class T>(T) {
    if constexpr (std::is_same_v<T, Flag>) {
      return logic_kernel(kind);
    } else {
      return number_kernel<T>(kind);
    }
  });
}

template <class T>
DenseKernel select_of() {
  return map<Flag, T, T>([](Flag condition, T a, T b) { return is_set(condition) ? a : b; });
}

DenseKernel select_kernel(size_t element_size) {
  switch (element_size) {
    case 1:
      return select_of<uint8_t>();
    case 2:
      return select_of<uint16_t>();
    case 4:
      return select_of<uint32_t>();
    default:
      return select_of<uint64_t>();
  }
}

}  // namespace

template <Isa>
const ScalarKernels& ScalarKernels::of() {
  static constexpr ScalarKernels kernels{cast_kernel, unary_kernel, binary_kernel, select_kernel};
  return kernels;
}

template const ScalarKernels& ScalarKernels::of<this_isa>();

}  // namespace ulna::cpu

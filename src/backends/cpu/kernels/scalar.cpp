#include <limits>

#include "backends/cpu/kernels/blocks.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/kernels/simd_typed.hpp"

// Plain loops over elements of many types, which the compiler vectorises. Where the sign makes no
// difference they work on unsigned integers, which wrap round, and two types share one kernel.

namespace ulna::cpu {
namespace {

using op::BinaryKind;

/// Any byte but zero is true.
enum class Flag : uint8_t {};

ULNA_INLINE bool is_set(Flag flag) { return flag != Flag{}; }
ULNA_INLINE Flag flag_of(bool truth) { return static_cast<Flag>(truth); }

/// How many elements it takes for the narrowest of the types to fill a vector.
template <class... Types>
constexpr int block_length() {
  size_t narrowest = sizeof(int64_t);
  ((narrowest = sizeof(Types) < narrowest ? sizeof(Types) : narrowest), ...);
  return vector_bytes / narrowest;
}

template <int Length, class Function, class... Inputs, size_t... slot>
ULNA_INLINE void map_blocks(Stretch stretch, std::index_sequence<slot...>) {
  using Output = std::invoke_result_t<Function, Inputs...>;
  const auto map_block = [stretch](int64_t offset, auto length) ULNA_LAMBDA {
    Output block[length()];
    for (int i = 0; i < length; ++i) {
      block[i] = Function()(static_cast<const Inputs*>(stretch.inputs[slot])[offset + i]...);
    }
    copy_block(static_cast<Output*>(stretch.output) + offset, block);
  };
  for_each_block<Length>(stretch.size, map_block);
}

/// The kernel that gives function(inputs...) for each element.
template <class... Inputs, class Function>
DenseKernel map(Function) {
  return [](Stretch stretch) {
    constexpr int length = block_length<std::invoke_result_t<Function, Inputs...>, Inputs...>();
    map_blocks<length, Function, Inputs...>(stretch, std::index_sequence_for<Inputs...>());
  };
}

/// The same in less code, for a function that most processors have no vector instruction for.
template <class... Inputs, class Function>
DenseKernel map_singly(Function) {
  return [](Stretch stretch) {
    map_blocks<1, Function, Inputs...>(stretch, std::index_sequence_for<Inputs...>());
  };
}

/// A choice that the compiler cannot turn into a branch, which would keep its loop scalar.
ULNA_INLINE uint32_t choose(bool condition, uint32_t if_true, uint32_t if_false) {
  return if_false ^ ((if_true ^ if_false) & -static_cast<uint32_t>(condition));
}

void cast_from_halves(Stretch stretch) {
  const auto* x = static_cast<const uint16_t*>(stretch.inputs[0]);
  auto* y = static_cast<float*>(stretch.output);
  for_each_vector(stretch.size, [&](int64_t i, auto count) ULNA_LAMBDA {
    if (count == lanes) {
      return store(y + i, widen_halves(x + i));
    }
    const I32 raw = load_bytes(x + i, count * static_cast<int>(sizeof *x));
    store(y + i, widen_halves(reinterpret_cast<const uint16_t*>(&raw)), count);
  });
}

void cast_to_halves(Stretch stretch) {
  const auto* x = static_cast<const float*>(stretch.inputs[0]);
  auto* y = static_cast<uint16_t*>(stretch.output);
  for_each_vector(stretch.size, [&](int64_t i, auto count) ULNA_LAMBDA {
    if (count == lanes) {
      return narrow_to_halves(y + i, load(x + i));
    }
    I32 raw{};
    narrow_to_halves(reinterpret_cast<uint16_t*>(&raw), load(x + i, count));
    store_bytes(y + i, raw, count * static_cast<int>(sizeof *y));
  });
}

/// Few processors have a vector instruction for it, and a loop of single steps takes twice as long.
void cast_int64_to_float(Stretch stretch) {
  const auto* x = static_cast<const int64_t*>(stretch.inputs[0]);
  auto* y = static_cast<float*>(stretch.output);
  for_each_block<4>(stretch.size, [&](int64_t offset, auto length) ULNA_LAMBDA {
    constexpr int count = length;
    ULNA_UNROLL
    for (int i = 0; i < count; ++i) {
      y[offset + i] = static_cast<float>(x[offset + i]);
    }
  });
}

/// Sound is stored so. Both bounds are exact as floats, so a clamp saturates.
void cast_to_int16(Stretch stretch) {
  const auto* x = static_cast<const float*>(stretch.inputs[0]);
  auto* y = static_cast<int16_t*>(stretch.output);
  for_each_vector(stretch.size, [&](int64_t i, auto count) ULNA_LAMBDA {
    const F32 bounded = clamp(load(x + i, count), splat(float{INT16_MIN}), splat(float{INT16_MAX}));
    store(y + i, __builtin_convertvector(is_number(bounded) ? bounded : F32{}, I32), count);
  });
}

template <class To, class From>
ULNA_INLINE To convert(From x) {
  if constexpr (std::is_same_v<From, Flag> && std::is_same_v<To, float>) {
    return bits_as<float>(choose(is_set(x), bits_as<uint32_t>(1.0F), 0));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return static_cast<To>(is_set(x));
  } else if constexpr (std::is_same_v<To, Flag>) {
    return static_cast<Flag>(x != 0);
  } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) {
    constexpr To low = std::numeric_limits<To>::min();
    constexpr To high = std::numeric_limits<To>::max();
    if constexpr (sizeof(To) <= sizeof(int32_t)) {
      const bool is_inside = (x > static_cast<float>(low)) & (x < static_cast<float>(high));
      const auto inside =
          static_cast<int32_t>(bits_as<float>(choose(is_inside, bits_as<uint32_t>(x), 0)));
      return static_cast<To>(inside | choose(x <= static_cast<float>(low), low, 0) |
                             choose(x >= static_cast<float>(high), high, 0));
    } else if (x > static_cast<float>(low)) {
      return x < static_cast<float>(high) ? static_cast<To>(x) : high;
    } else {
      return __builtin_isnan(x) ? 0 : low;
    }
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

template <class From, class To>
DenseKernel cast_between() {
  if constexpr (std::is_integral_v<To> && std::is_signed_v<To> && !std::is_floating_point_v<From>) {
    return cast_between<From, std::make_unsigned_t<To>>();
  } else if constexpr (std::is_same_v<From, int64_t> && std::is_same_v<To, float>) {
    return cast_int64_to_float;
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, int64_t>) {
    return map_singly<From>([](From x) { return convert<To>(x); });
  } else {
    return map<From>([](From x) { return convert<To>(x); });
  }
}

DenseKernel bfloat16_cast_kernel(bool to_float) {
  if (to_float) {
    return map<uint16_t>([](uint16_t x) { return __builtin_bit_cast(float, uint32_t{x} << 16); });
  }
  // Adding just under half a step, and the last bit that stays, rounds ties to even. It could carry
  // a NaN over into another number, so that is only made quiet.
  return map<uint32_t>([](uint32_t x) {
    const bool is_nan = (x & 0x7fffffff) > 0x7f800000;
    return static_cast<uint16_t>(choose(is_nan, x | 0x400000, x + 0x7fff + (x >> 16 & 1)) >> 16);
  });
}

/// The rarer types have casts only to and from float32.
DenseKernel float_cast_kernel(DataType other, bool to_float) {
  switch (other) {
    case DataType::float16:
      return to_float ? cast_from_halves : cast_to_halves;
    case DataType::bfloat16:
      return bfloat16_cast_kernel(to_float);
    case DataType::float64:
      return to_float ? cast_between<double, float>() : cast_between<float, double>();
    case DataType::int16:
      return to_float ? cast_between<int16_t, float>() : cast_to_int16;
    default:
      return nullptr;
  }
}

DenseKernel cast_kernel(DataType from, DataType to) {
  const DenseKernel common = for_common_type(from, [to]<class From>(From) {
    return for_common_type(to, []<class To>(To) { return cast_between<From, To>(); });
  });
  if (common != nullptr || (from != DataType::float32 && to != DataType::float32)) {
    return common;
  }
  return to == DataType::float32 ? float_cast_kernel(from, true) : float_cast_kernel(to, false);
}

template <class T>
DenseKernel signed_unary_kernel(op::UnaryKind kind) {
  using U = std::make_unsigned_t<T>;
  switch (kind) {
    case op::UnaryKind::abs:
      return map<T>([](T x) { return x < 0 ? -static_cast<U>(x) : static_cast<U>(x); });
    case op::UnaryKind::negate:
      return map<U>([](U x) { return -x; });
    case op::UnaryKind::sign:
      return map<T>([](T x) { return T{x > 0} - T{x < 0}; });
    default:
      return nullptr;
  }
}

DenseKernel unary_kernel(op::UnaryKind kind, DataType dtype) {
  if (kind == op::UnaryKind::logical_not) {
    return map<Flag>([](Flag x) { return flag_of(!is_set(x)); });
  }
  if (kind == op::UnaryKind::is_nan && dtype == DataType::float32) {
    return map<float>([](float x) { return flag_of(__builtin_isnan(x) != 0); });
  }
  if (dtype == DataType::int32) {
    return signed_unary_kernel<int32_t>(kind);
  }
  return dtype == DataType::int64 ? signed_unary_kernel<int64_t>(kind) : nullptr;
}

DenseKernel logic_kernel(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::bitwise_and:
    case BinaryKind::minimum:
      return map<Flag, Flag>([](Flag a, Flag b) {
        return static_cast<Flag>(uint8_t{is_set(a)} & uint8_t{is_set(b)});
      });
    case BinaryKind::bitwise_or:
    case BinaryKind::maximum:
      return map<uint8_t, uint8_t>([](uint8_t a, uint8_t b) { return flag_of((a | b) != 0); });
    case BinaryKind::bitwise_xor:
    case BinaryKind::not_equal:
      return map<Flag, Flag>([](Flag a, Flag b) { return flag_of(is_set(a) != is_set(b)); });
    case BinaryKind::equal:
      return map<Flag, Flag>([](Flag a, Flag b) { return flag_of(is_set(a) == is_set(b)); });
    default:
      return nullptr;
  }
}

template <class T>
ULNA_INLINE bool is_minus_one(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

/// The processor traps on the lowest value over -1.
template <class T>
ULNA_INLINE T quotient(T a, T b) {
  return is_minus_one(b) ? static_cast<T>(-static_cast<uint64_t>(a)) : static_cast<T>(a / b);
}

template <class T>
ULNA_INLINE T rest(T a, T b) {
  return is_minus_one(b) ? 0 : a % b;
}

/// Whether rounding toward zero rounds the quotient up.
template <class T>
ULNA_INLINE bool rounds_up(T a, T b) {
  return rest(a, b) != 0 && (a ^ b) < 0;
}

template <class T>
DenseKernel division_kernel(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::divide:
      if constexpr (sizeof(T) == sizeof(int64_t)) {
        return map_singly<T, T>([](T a, T b) -> T { return quotient(a, b); });
      } else {
        // A float64 never rounds such a quotient across an integer. The lowest value over -1, the
        // only one that would not fit, wraps round to the lowest value over 1.
        return map<T, T>([](T a, T b) {
          const bool is_lowest = a == std::numeric_limits<T>::min();
          const bool negates = is_minus_one(b);
          const auto divisor = static_cast<int32_t>(choose(is_lowest & negates, 1, b));
          return static_cast<T>(static_cast<int32_t>(static_cast<double>(a) / divisor));
        });
      }
    case BinaryKind::remainder:
      return map_singly<T, T>([](T a, T b) -> T { return rest(a, b); });
    case BinaryKind::floor_divide:
      return map_singly<T, T>(
          [](T a, T b) -> T { return quotient(a, b) - (rounds_up(a, b) ? 1 : 0); });
    case BinaryKind::modulo:
      return map_singly<T, T>([](T a, T b) -> T { return rest(a, b) + (rounds_up(a, b) ? b : 0); });
    default:
      return nullptr;
  }
}

template <class T>
DenseKernel equality_kernel(BinaryKind kind) {
  return kind == BinaryKind::equal ? map<T, T>([](T a, T b) { return flag_of(a == b); })
                                   : map<T, T>([](T a, T b) { return flag_of(a != b); });
}

/// The kinds for which the sign makes no difference.
template <class U>
DenseKernel unsigned_kernel(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::add:
      return map<U, U>([](U a, U b) { return static_cast<U>(a + b); });
    case BinaryKind::subtract:
      return map<U, U>([](U a, U b) { return static_cast<U>(a - b); });
    case BinaryKind::multiply:
      return map<U, U>([](U a, U b) { return static_cast<U>(a * b); });
    case BinaryKind::bitwise_and:
      return map<U, U>([](U a, U b) { return static_cast<U>(a & b); });
    case BinaryKind::bitwise_or:
      return map<U, U>([](U a, U b) { return static_cast<U>(a | b); });
    case BinaryKind::bitwise_xor:
      return map<U, U>([](U a, U b) { return static_cast<U>(a ^ b); });
    case BinaryKind::shift_left:
      return map_singly<U, U>([](U a, U b) -> U { return b < 8 * sizeof(U) ? a << b : 0; });
    case BinaryKind::equal:
    case BinaryKind::not_equal:
      return equality_kernel<U>(kind);
    default:
      return nullptr;
  }
}

template <class T>
DenseKernel integer_kernel(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::minimum:
      return map<T, T>([](T a, T b) { return a < b ? a : b; });
    case BinaryKind::maximum:
      return map<T, T>([](T a, T b) { return a > b ? a : b; });
    case BinaryKind::shift_right:
      return map_singly<T, T>([](T a, T b) -> T {
        const auto bits = static_cast<uint64_t>(int64_t{b});
        return int64_t{a} >> (bits < 63 ? bits : 63);
      });
    default:
      const DenseKernel division = division_kernel<T>(kind);
      return division != nullptr ? division : unsigned_kernel<std::make_unsigned_t<T>>(kind);
  }
}

template <class T>
DenseKernel number_kernel(BinaryKind kind) {
  if (kind == BinaryKind::less) {
    return map<T, T>([](T a, T b) { return flag_of(a < b); });
  }
  if (kind == BinaryKind::less_equal) {
    return map<T, T>([](T a, T b) { return flag_of(a <= b); });
  }
  if constexpr (std::is_integral_v<T>) {
    return integer_kernel<T>(kind);
  } else {
    const bool is_equality = kind == BinaryKind::equal || kind == BinaryKind::not_equal;
    return is_equality ? equality_kernel<T>(kind) : nullptr;
  }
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
  return map<Flag, T, T>([](Flag condition, T a, T b) {
    return static_cast<T>(b ^ ((a ^ b) & -static_cast<T>(is_set(condition))));
  });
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

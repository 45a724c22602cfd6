#include "base/elements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace ulna {
namespace {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

/// Any non-zero byte is true, and reading one as `bool` would be undefined.
struct Flag {
  uint8_t byte;
};

template <class Visitor>
auto with_element_type(DataType dtype, const Visitor& visit) {
  switch (dtype) {
    case DataType::boolean:
      return visit(Flag{});
    case DataType::int8:
      return visit(int8_t{});
    case DataType::uint8:
      return visit(uint8_t{});
    case DataType::int16:
      return visit(int16_t{});
    case DataType::uint16:
      return visit(uint16_t{});
    case DataType::int32:
      return visit(int32_t{});
    case DataType::uint32:
      return visit(uint32_t{});
    case DataType::int64:
      return visit(int64_t{});
    case DataType::uint64:
      return visit(uint64_t{});
    case DataType::float16:
      return visit(Half{});
    case DataType::bfloat16:
      return visit(BFloat16{});
    case DataType::float32:
      return visit(float{});
    case DataType::float64:
      break;
  }
  return visit(double{});
}

template <class To>
To saturate(double value) {
  using Limits = std::numeric_limits<To>;
  if (value >= static_cast<double>(Limits::max())) {
    return Limits::max();
  }
  if (value <= static_cast<double>(Limits::lowest())) {
    return Limits::lowest();
  }
  return std::isnan(value) ? 0 : static_cast<To>(value);
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(half_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, BFloat16>) {
    return convert<To>(bfloat16_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return convert<To>(value.byte != 0);
  } else if constexpr (std::is_same_v<To, Half>) {
    return {to_half(static_cast<double>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return {to_bfloat16(static_cast<double>(value))};
  } else if constexpr (std::is_same_v<To, Flag>) {
    return {value != 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return saturate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class To>
To read(const TensorView& tensor, int64_t index) {
  return with_element_type(tensor.dtype, [&]<class T>(T) {
    return convert<To>(static_cast<const T*>(tensor.data)[index]);
  });
}

template <class From>
void write(const MutableTensorView& tensor, int64_t index, From value) {
  with_element_type(tensor.dtype,
                    [&]<class T>(T) { static_cast<T*>(tensor.data)[index] = convert<T>(value); });
}

template <class To>
std::vector<To> read_all(const TensorView& tensor) {
  std::vector<To> values(tensor.shape.count());
  with_element_type(tensor.dtype, [&]<class T>(T) {
    const T* element = static_cast<const T*>(tensor.data);
    for (To& value : values) {
      value = convert<To>(*element++);
    }
  });
  return values;
}

template <class From>
void write_all(const MutableTensorView& tensor, std::span<const From> values) {
  with_element_type(tensor.dtype, [&]<class T>(T) {
    T* element = static_cast<T*>(tensor.data);
    for (const From value : values) {
      *element++ = convert<T>(value);
    }
  });
}

}  // namespace

float half_to_float(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t shifted = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00) == 0x7c00) {
    return std::bit_cast<float>(sign | 0x7f800000U | shifted);
  }
  const float magnitude = (bits & 0x7c00) == 0 ? static_cast<float>(bits & 0x3ff) * 0x1p-24F
                                               : std::bit_cast<float>(shifted + (112U << 23));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(magnitude));
}

uint16_t to_half(double value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::fabs(value);
  if (std::isnan(value)) {
    return sign | 0x7e00;
  }
  if (magnitude >= 65520) {  // Halfway from the largest half to the next power of two.
    return sign | 0x7c00;
  }
  // A mantissa that rounds up to 2048 carries into the exponent, as it should.
  const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
  const auto mantissa = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | (((exponent + 14) << 10) + mantissa);
}

float bfloat16_to_float(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

uint16_t to_bfloat16(double value) {
  // Going through a float first would round twice. A NaN comes out quiet, so it stays one when cut.
  const int exponent = std::clamp(std::ilogb(value), -126, 127);
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, 7 - exponent)), exponent - 7);
  return std::bit_cast<uint32_t>(static_cast<float>(rounded)) >> 16;
}

double real_at(const TensorView& tensor, int64_t index) { return read<double>(tensor, index); }

int64_t integer_at(const TensorView& tensor, int64_t index) { return read<int64_t>(tensor, index); }

void set_real(const MutableTensorView& tensor, int64_t index, double value) {
  write(tensor, index, value);
}

void set_integer(const MutableTensorView& tensor, int64_t index, int64_t value) {
  write(tensor, index, value);
}

void set_all(const MutableTensorView& tensor, std::span<const double> reals) {
  write_all(tensor, reals);
}

void set_all(const MutableTensorView& tensor, std::span<const int64_t> integers) {
  write_all(tensor, integers);
}

void unpack_bits(const std::byte* packed, int bits, const MutableTensorView& tensor) {
  const int mask = (1 << bits) - 1;
  const int sign_bit = tensor.dtype == DataType::int8 ? 1 << (bits - 1) : 0;
  auto* elements = static_cast<uint8_t*>(tensor.data);
  const int64_t count = tensor.shape.count();
  for (int64_t i = 0, bit = 0; i < count; ++i, bit += bits) {
    const int field = (std::to_integer<int>(packed[bit >> 3]) >> (bit & 7)) & mask;
    elements[i] = static_cast<uint8_t>((field ^ sign_bit) - sign_bit);
  }
}

std::vector<double> reals_of(const TensorView& tensor) { return read_all<double>(tensor); }

std::vector<int64_t> integers_of(const TensorView& tensor) { return read_all<int64_t>(tensor); }

}  // namespace ulna

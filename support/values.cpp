#include "support/values.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "support/text.hpp"

namespace ulna::support {
namespace {

/// IEEE binary16: a sign, five bits of exponent and ten of fraction.
class Half {
 public:
  explicit Half(double value) : bits_(std::signbit(value) ? sign : 0) {
    if (std::isnan(value)) {
      bits_ |= quiet_nan;
      return;
    }
    const double magnitude = std::min(std::abs(value), 65536.0);
    const int exponent = std::max(std::ilogb(magnitude), -14);
    // The leading one carries into the exponent field, which is also right where rounding does.
    const auto units = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
    bits_ |= ((exponent + 14) << 10) + units;
  }

  explicit operator long double() const { return static_cast<double>(*this); }

  explicit operator double() const {
    const int exponent = (bits_ >> 10) & 31;
    const int fraction = bits_ & 1023;
    double magnitude = std::ldexp(fraction, -24);
    if (exponent == 31) {
      magnitude = fraction == 0 ? INFINITY : NAN;
    } else if (exponent > 0) {
      magnitude = std::ldexp(1024 + fraction, exponent - 25);
    }
    return (bits_ & sign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr uint16_t sign = 0x8000;
  static constexpr uint16_t quiet_nan = 0x7e00;
  uint16_t bits_;
};

/// The upper half of a float32.
class BFloat16 {
 public:
  explicit BFloat16(double value) {
    const int exponent = std::clamp(std::ilogb(value), -126, 127);
    const double units = std::nearbyint(std::ldexp(value, 7 - exponent));
    bits_ = std::bit_cast<uint32_t>(static_cast<float>(std::ldexp(units, exponent - 7))) >> 16;
  }

  explicit operator long double() const { return static_cast<double>(*this); }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

/// Calls `function` with a zero of the element type.
template <class Function>
void with_element_type(DataType dtype, Function function) {
  switch (dtype) {
    case DataType::boolean:
      return function(false);
    case DataType::int8:
      return function(int8_t{0});
    case DataType::uint8:
      return function(uint8_t{0});
    case DataType::int16:
      return function(int16_t{0});
    case DataType::uint16:
      return function(uint16_t{0});
    case DataType::int32:
      return function(int32_t{0});
    case DataType::uint32:
      return function(uint32_t{0});
    case DataType::int64:
      return function(int64_t{0});
    case DataType::uint64:
      return function(uint64_t{0});
    case DataType::float16:
      return function(Half{0});
    case DataType::bfloat16:
      return function(BFloat16{0});
    case DataType::float32:
      return function(float{0});
    case DataType::float64:
      return function(double{0});
  }
}

template <class T, class Number>
T nearest(Number value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) {
      refuse("NaN cannot be stored as an integer");
    }
    if (value >= static_cast<Number>(Limits::max())) {
      return Limits::max();
    }
    return static_cast<T>(std::max(std::nearbyint(value), static_cast<Number>(Limits::min())));
  } else {
    return static_cast<T>(value);
  }
}

/// The scale and zero point of each element.
class Affine {
 public:
  Affine(const std::optional<Quantization>& quantization, const Shape& shape)
      : pairs_(quantization.value_or(Quantization{{1.0F}, {0}})) {
    if (pairs_.scales.size() == 1) {
      return;
    }
    if (pairs_.axis < 0 || pairs_.axis >= shape.rank() ||
        shape[pairs_.axis] != std::ssize(pairs_.scales)) {
      refuse("{} scales along axis {} do not fit the shape {}", pairs_.scales.size(), pairs_.axis,
             to_string(shape));
    }
    for (int axis = pairs_.axis + 1; axis < shape.rank(); ++axis) {
      run_length_ *= shape[axis];
    }
  }

  double scale(size_t element) const { return at(pairs_.scales, element); }
  double zero_point(size_t element) const { return at(pairs_.zero_points, element); }

 private:
  template <class T>
  T at(const std::vector<T>& items, size_t element) const {
    return items[element / run_length_ % items.size()];
  }

  Quantization pairs_;
  size_t run_length_ = 1;
};

}  // namespace

bool is_float(DataType dtype) {
  return dtype == DataType::bfloat16 || dtype == DataType::float16 || dtype == DataType::float32 ||
         dtype == DataType::float64;
}

template <class Number>
std::vector<Number> real_values(const Tensor& tensor,
                                const std::optional<Quantization>& quantization) {
  const Affine affine(quantization, tensor.shape());
  std::vector<Number> values(tensor.shape().count());
  with_element_type(tensor.dtype(), [&]<class T>(T /*zero*/) {
    const auto* stored = static_cast<const T*>(tensor.data());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = affine.scale(i) * (static_cast<Number>(stored[i]) - affine.zero_point(i));
    }
  });
  return values;
}

template <class Number>
Tensor tensor_of(const std::vector<Number>& values, DataType dtype, const Shape& shape,
                 const std::optional<Quantization>& quantization) {
  const Affine affine(quantization, shape);
  Tensor tensor(dtype, shape);
  with_element_type(dtype, [&]<class T>(T /*zero*/) {
    auto* stored = static_cast<T*>(tensor.data());
    for (size_t i = 0; i < values.size(); ++i) {
      stored[i] = nearest<T>(values[i] / affine.scale(i) + affine.zero_point(i));
    }
  });
  return tensor;
}

template std::vector<double> real_values(const Tensor&, const std::optional<Quantization>&);
template std::vector<Exact> real_values(const Tensor&, const std::optional<Quantization>&);
template Tensor tensor_of(const std::vector<double>&, DataType, const Shape&,
                          const std::optional<Quantization>&);
template Tensor tensor_of(const std::vector<Exact>&, DataType, const Shape&,
                          const std::optional<Quantization>&);

}  // namespace ulna::support

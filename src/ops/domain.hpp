#pragma once

#include <cmath>
#include <type_traits>
#include <vector>

#include "base/elements.hpp"

// Plain evaluation computes in a domain that holds every value of the tensor's type: double, int64
// or uint64. These let one template serve all three.

namespace ulna::op {

/// Calls `visit` with a zero of the type's domain.
template <class Visitor>
void in_domain(DataType dtype, const Visitor& visit) {
  if (is_float(dtype)) {
    visit(double{});
  } else if (dtype == DataType::uint64) {
    visit(uint64_t{});
  } else {
    visit(int64_t{});
  }
}

template <class T>
T element(const TensorView& tensor, int64_t index) {
  if constexpr (std::is_floating_point_v<T>) {
    return real_at(tensor, index);
  } else {
    return static_cast<T>(integer_at(tensor, index));
  }
}

template <class T>
void set_element(const MutableTensorView& tensor, int64_t index, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    set_real(tensor, index, value);
  } else {
    set_integer(tensor, index, static_cast<int64_t>(value));
  }
}

template <class T>
void set_elements(const MutableTensorView& tensor, const std::vector<T>& values) {
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    set_element(tensor, i, values[i]);
  }
}

/// Integer arithmetic is done unsigned, where it wraps round.
template <class T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T, uint64_t>;

template <class T>
T plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T minus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T times(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

/// NaN wins in these two.
template <class T>
T smaller(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

template <class T>
T larger(T a, T b) {
  return b > a || std::isnan(b) ? b : a;
}

/// What `larger` starts from: minus infinity, or the lowest value of an integer type.
template <class T>
T bottom(DataType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    return -HUGE_VAL;
  } else {
    return static_cast<T>(lowest(dtype));
  }
}

/// What `smaller` starts from.
template <class T>
T top(DataType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    return HUGE_VAL;
  } else {
    return std::is_signed_v<T> ? static_cast<T>(highest(dtype)) : ~T{};
  }
}

template <class T>
T dot(const T* a, const T* b, int64_t count) {
  // Separate sums let the additions overlap, which makes whole networks several times faster.
  constexpr int64_t ways = 8;
  T sums[ways] = {};
  int64_t i = 0;
  for (; i + ways <= count; i += ways) {
#pragma GCC unroll 8
    for (int64_t way = 0; way < ways; ++way) {
      sums[way] = plus(sums[way], times(a[i + way], b[i + way]));
    }
  }
  T total = 0;
  for (; i < count; ++i) {
    total = plus(total, times(a[i], b[i]));
  }
#pragma GCC unroll 8
  for (const T sum : sums) {
    total = plus(total, sum);
  }
  return total;
}

}  // namespace ulna::op

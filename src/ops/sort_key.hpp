#pragma once

#include <bit>
#include <cmath>

#include "base/elements.hpp"

namespace ulna::op {

/// An integer that sorts as the element does, so that one sort serves all types. NaNs are equal to
/// each other and above all numbers, and the two zeros are equal.
inline uint64_t sort_key(const TensorView& tensor, int64_t index) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  if (!is_float(tensor.dtype)) {
    const auto bits = static_cast<uint64_t>(integer_at(tensor, index));
    return tensor.dtype == DataType::uint64 ? bits : bits ^ sign;
  }
  const double value = real_at(tensor, index);
  if (std::isnan(value)) {
    return UINT64_MAX;
  }
  const auto magnitude = std::bit_cast<uint64_t>(std::fabs(value));
  return value < 0 ? sign - magnitude : sign + magnitude;
}

}  // namespace ulna::op

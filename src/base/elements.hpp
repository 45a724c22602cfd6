#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/tensor.hpp"

// Element access for any data type. Plain evaluation works in two domains, double and int64, so
// that each op is written once and not once for each type.

namespace ulna {

constexpr float largest_half = 65504;

float half_to_float(uint16_t bits);

/// Rounds to nearest, ties to even.
uint16_t to_half(double value);

/// A bfloat16 is the upper half of a float32.
float bfloat16_to_float(uint16_t bits);

/// Rounds to nearest, ties to even.
uint16_t to_bfloat16(double value);

double real_at(const TensorView& tensor, int64_t index);

/// A float is truncated and saturated, with NaN as 0. A uint64 keeps its bits.
int64_t integer_at(const TensorView& tensor, int64_t index);

/// Rounds to a float type; truncates and saturates to an integer type; non-zero is true.
void set_real(const MutableTensorView& tensor, int64_t index, double value);

/// Wraps round to a narrower integer type; non-zero is true.
void set_integer(const MutableTensorView& tensor, int64_t index, int64_t value);

/// `set_real` or `set_integer`, with one value for each element.
void set_all(const MutableTensorView& tensor, std::span<const double> reals);
void set_all(const MutableTensorView& tensor, std::span<const int64_t> integers);

/// Fills an int8 or uint8 tensor from integers of 2 or 4 bits, packed from each byte's low end.
void unpack_bits(const std::byte* packed, int bits, const MutableTensorView& tensor);

std::vector<double> reals_of(const TensorView& tensor);
std::vector<int64_t> integers_of(const TensorView& tensor);

}  // namespace ulna

#pragma once

#include <cmath>
#include <limits>
#include <ostream>
#include <set>
#include <type_traits>

#include <armnn/Tensor.hpp>
#include <armnn/Types.hpp>

namespace armnn {

constexpr unsigned int GetDataTypeSize(DataType type) {
  constexpr unsigned int sizes[] = {2, 4, 1, 4, 1, 2, 1, 1, 0, 8};
  return sizes[static_cast<int>(type)];
}

constexpr const char* GetDataTypeName(DataType type) {
  constexpr const char* names[] = {"Float16", "Float32", "QAsymmU8", "Signed32", "Boolean",
                                   "QSymm16", "QSymmS8", "QAsymmS8", "Unknown",  "Signed64"};
  return names[static_cast<int>(type)];
}

constexpr const char* GetStatusAsCString(Status status) {
  return status == Status::Success ? "Status::Success" : "Status::Failure";
}

constexpr bool IsQuantized8BitType(DataType type) {
  return type == DataType::QAsymmU8 || type == DataType::QAsymmS8 || type == DataType::QSymmS8;
}

constexpr bool IsQuantizedType(DataType type) {
  return IsQuantized8BitType(type) || type == DataType::QSymmS16;
}

template <class T>
constexpr bool IsQuantizedType() {
  return std::is_integral<T>::value;
}

Compute ParseComputeDevice(const char* name);

std::ostream& operator<<(std::ostream& out, Status status);
std::ostream& operator<<(std::ostream& out, const TensorShape& shape);

/// Halves round away from zero, and the result saturates.
template <class Stored>
Stored Quantize(float value, float scale, int32_t offset) {
  if (scale == 0 || std::isnan(value)) {
    throw InvalidArgumentException("Quantize needs a number, and a scale that is not 0");
  }
  using Range = std::numeric_limits<Stored>;
  const double stored = static_cast<double>(std::round(value / scale)) + offset;
  return static_cast<Stored>(
      std::min<double>(std::max<double>(stored, Range::min()), Range::max()));
}

template <class Stored>
float Dequantize(Stored value, float scale, int32_t offset) {
  return static_cast<float>(static_cast<int64_t>(value) - offset) * scale;
}

}  // namespace armnn

#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "ops/binary.hpp"
#include "ops/integer.hpp"
#include "ops/unary.hpp"

namespace ulna::cpu {

/// A stretch of an elementwise op in which every operand is contiguous. The output may be an input
/// whose elements have its size.
struct Stretch {
  const void* inputs[3];
  void* output;
  int64_t size;
};

using DenseKernel = void (*)(Stretch stretch);

/// For masks, indices and other plain integers. Each function gives null where there is no kernel.
struct ScalarKernels {
  DenseKernel (*cast)(DataType from, DataType to);
  DenseKernel (*unary)(op::UnaryKind kind, DataType dtype);
  /// No divisor may be zero.
  DenseKernel (*binary)(op::BinaryKind kind, DataType dtype);
  DenseKernel (*select)(size_t element_size);

  template <Isa>
  static const ScalarKernels& of();
};

/// On int8, uint8 and int16.
struct QuantizedKernels {
  void (*quantize)(Stretch stretch, DataType dtype, int32_t lowest, int32_t highest);
  /// The same with one scale and one zero point for all.
  void (*quantize_evenly)(Stretch stretch, DataType dtype, int32_t lowest, int32_t highest);
  /// The least and the greatest of zero and the elements, or NaN for both if there is one.
  void (*find_range)(const float* x, int64_t size, float* ends);
  void (*dequantize)(Stretch stretch, DataType dtype);
  void (*add)(Stretch stretch, DataType a, DataType b, const op::IntegerAdd& op);
  void (*multiply)(Stretch stretch, DataType a, DataType b, const op::IntegerMultiply& op);
  /// The second input is the whole table.
  DenseKernel (*table)(size_t entry_size);

  template <Isa>
  static const QuantizedKernels& of();
};

}  // namespace ulna::cpu

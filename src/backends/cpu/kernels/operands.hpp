#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "base/tensor.hpp"

namespace ulna::cpu {

/// Kernels that put operands into the forms that GEMM and depthwise kernels read.
struct OperandKernels {
  /// y = x - offset, for `size` elements whose results fit the target type.
  using Recode = void (*)(const void* x, void* y, int64_t size, int32_t offset);

  /// From int8, uint8 or int16 to one of those or to float32. Where there is arithmetic in them,
  /// also from float32 to float16 and back, and to bfloat16, with no offset. The last may be done
  /// in place.
  Recode (*recode)(DataType from, DataType to);

  /// Packs one panel, with zeros up to a whole vector of columns. A column has its k-group k at
  /// source + k * k_stride + column * column_stride. One of the two strides is four bytes.
  void (*pack_panel)(const std::byte* source, int64_t k_stride, int64_t column_stride,
                     int64_t k_groups, int64_t columns, std::byte* panel);

  int32_t (*sum_bytes)(const int8_t* x, int64_t size);

  /// As `pack_panel`, from `depth` floats, whose strides count elements. They are rounded to
  /// bfloat16s, and zeros fill up the k-groups. Null where there is no arithmetic in those.
  void (*pack_bfloats)(const float* source, int64_t depth_stride, int64_t column_stride,
                       int64_t depth, int64_t k_groups, int64_t columns,
                       std::byte* panel) = nullptr;

  template <Isa>
  static const OperandKernels& of();
};

}  // namespace ulna::cpu

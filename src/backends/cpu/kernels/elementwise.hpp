#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "ops/binary.hpp"
#include "ops/unary.hpp"

namespace ulna::cpu {

/// An operand of a block of rows and columns.
struct BlockOperand {
  const float* data;
  /// In elements. Zero repeats one row.
  int64_t row_stride;
  /// Whether each row is one value, repeated.
  bool repeats_in_row = false;
};

/// y = clamp(x * scale + shift), where scale and shift have a value for each column.
struct AffineBlock {
  BlockOperand x;
  const float* scale;
  /// Optional.
  const float* shift;
  float low;
  float high;
  float* y;
  int64_t y_row_stride;
  int64_t rows;
  int64_t columns;
};

/// Float32 kernels. The output may be an input.
struct ElementwiseKernels {
  using Unary = void (*)(const float* x, float* y, int64_t size, float alpha, float beta);
  using Binary = void (*)(BlockOperand a, BlockOperand b, float* y, int64_t y_row_stride,
                          int64_t rows, int64_t columns);

  /// Null for a kind that has no kernel.
  Unary (*unary)(op::UnaryKind kind);
  Binary (*binary)(op::BinaryKind kind);
  void (*affine)(AffineBlock block);

  template <Isa>
  static const ElementwiseKernels& of();
};

}  // namespace ulna::cpu

#pragma once

#include "backends/cpu/panels.hpp"

namespace ulna::cpu {

/// Makes the operands of a GEMM of `Dot::bfloats` from floats. Strides count elements.
class BfloatOperands {
 public:
  /// The instruction set must have that product.
  explicit BfloatOperands(Isa isa);

  /// Those that a run of this many elements takes.
  int64_t k_groups(int64_t elements) const;

  /// A right operand whose depth is some runs of equal length. One of the two strides is 1.
  struct Matrix {
    const float* data;
    int64_t depth_stride;
    int64_t column_stride;
    int64_t run_elements;
    int64_t runs = 1;
  };

  /// Packs all of its columns.
  void pack(const Matrix& matrix, const PanelLayout& layout, std::byte* packed) const;

  /// Rounds plain float rows into `target`, where they lie `target_stride` bytes apart and need the
  /// room of their k-groups. That may be where they are.
  GemmRows round(const GemmRows& floats, std::byte* target, int64_t target_stride) const;

 private:
  const GemmKernels& gemm_;
  const OperandKernels& operands_;
  OperandKernels::Recode round_;
};

}  // namespace ulna::cpu

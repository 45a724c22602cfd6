#pragma once

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/gemm.hpp"

namespace ulna::cpu {

struct MatVecKernels {
  /// y = x @ panels, for one row of floats that is at most `most_float_products` deep.
  /// `is_reversed` takes the panels from the last to the first, and changes no result.
  void (*multiply)(const float* x, const GemmPanels& panels, float* y, bool is_reversed);

  template <Isa>
  static const MatVecKernels& of();
};

}  // namespace ulna::cpu

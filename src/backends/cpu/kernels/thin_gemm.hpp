#pragma once

#include "backends/cpu/kernels/gemm.hpp"

namespace ulna::cpu {

/// A float32 GEMM with too few columns to fill a vector, as in the last layer of a network that
/// gives an image or a mask.
struct ThinGemmKernels {
  /// The weights are [column][depth].
  void (*multiply)(const GemmRows& rows, const float* weights, int64_t columns,
                   const TileEpilogue& epilogue);

  template <Isa>
  static const ThinGemmKernels& of();
};

}  // namespace ulna::cpu

#pragma once

#include "backends/cpu/kernels/axis.hpp"

namespace ulna::cpu {

struct ScanKernels {
  /// Running sums. Each line starts at its element `first` and moves `step` elements at a time.
  /// With `is_exclusive`, a sum leaves its own element out. y is not x.
  using Sum = void (*)(Lines lines, int64_t first, int64_t step, bool is_exclusive, const void* x,
                       void* y);

  /// Null but for float32, int32 and int64.
  Sum (*sum)(DataType dtype);

  template <Isa>
  static const ScanKernels& of();
};

}  // namespace ulna::cpu

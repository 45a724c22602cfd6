#pragma once

#include "backends/backend.hpp"
#include "backends/cpu/isa.hpp"

namespace ulna::cpu {

/// What a workload is compiled for.
struct Target {
  Isa isa;
  int threads;
  /// The cache that one core has to itself.
  int64_t cache_bytes;
  WeightCache& weights;
  /// Whether float products are to use half arithmetic.
  bool in_halves = false;

  template <class Family>
  const Family& kernels() const {
    return cpu::kernels<Family>(isa);
  }
};

}  // namespace ulna::cpu

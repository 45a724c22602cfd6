#pragma once

#include "backends/cpu/kernels/compact.hpp"
#include "backends/cpu/kernels/simd_epilogue.hpp"

// Reading the slivers of compact.hpp.

namespace ulna::cpu {
inline namespace ULNA_ISA {

constexpr int sliver_line_bytes = 64;

/// What one core draws from memory while a request is on its way, with some to spare. The
/// processor's own prefetching stops at the end of each page.
constexpr int sliver_prefetch_bytes = 3 << 10;

template <int Bytes>
ULNA_INLINE void prefetch_after(const std::byte* words) {
  ULNA_UNROLL
  for (int offset = 0; offset < Bytes; offset += sliver_line_bytes) {
    __builtin_prefetch(words + sliver_prefetch_bytes + offset);
  }
}

ULNA_INLINE F32 widen_bfloats(const std::byte* source) {
  return bits_as<F32>(bits_as<U32>(widen(reinterpret_cast<const int16_t*>(source))) << 16);
}

/// Yields the scales, or the zero points, of one block after another.
class ParameterReader {
 public:
  ULNA_INLINE ParameterReader(const BlockParameters& parameters, int64_t first_block)
      : next_(parameters.data), format_(parameters.format), shared_(parameters.shared) {
    if (next_ != nullptr) {
      next_ += first_block * (format_ == FloatFormat::float32 ? vector_bytes : vector_bytes / 2);
    }
  }

  ULNA_INLINE F32 next() {
    const std::byte* const values = next_;
    if (values == nullptr) {
      return splat(shared_);
    }
    __builtin_prefetch(values + sliver_prefetch_bytes / 4);
    if (format_ == FloatFormat::float32) {
      next_ += vector_bytes;
      return read<F32>(values);
    }
    next_ += vector_bytes / 2;
    return format_ == FloatFormat::bfloat16
               ? widen_bfloats(values)
               : widen_halves(reinterpret_cast<const uint16_t*>(values));
  }

 private:
  const std::byte* next_;
  FloatFormat format_;
  float shared_;
};

/// The parameters of a sliver's block.
struct BlockReader {
  ULNA_INLINE BlockReader(const Slivers& weights, int64_t sliver, int64_t block = 0)
      : scales(weights.scales, sliver * weights.blocks + block),
        zero_points(weights.zero_points, sliver * weights.blocks + block) {}

  /// Comes before the first block too.
  ULNA_INLINE void advance() {
    scale = scales.next();
    zero_point = zero_points.next();
  }

  ParameterReader scales;
  ParameterReader zero_points;
  F32 scale{};
  F32 zero_point{};
};

/// Stores a sliver's sums for one row. `column` counts from the first of y.
ULNA_INLINE void finish_sliver(F32 sum, const SliverResults& y, int64_t row, int64_t column) {
  const int count = static_cast<int>(y.columns - column < lanes ? y.columns - column : lanes);
  const auto* bias = static_cast<const float*>(y.epilogue.bias);
  const F32 tile[1][1] = {{bias != nullptr ? sum + load(bias + column, count) : sum}};
  finish_real(tile, y.epilogue, {row, column, 1, count});
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

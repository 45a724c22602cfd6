#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/conv/layer.hpp"
#include "backends/cpu/panels.hpp"

namespace ulna::cpu {

/// How a window's depth lies in memory: as runs of contiguous elements.
struct WindowRuns {
  explicit WindowRuns(const Geometry& geometry);

  /// A whole row of the window where its taps are adjacent, and else one.
  int64_t taps_per_run;
  int64_t count;
  int64_t elements;
};

/// A product's weights, packed for GEMM. The arrays by column have `layout.padded_columns()`
/// entries for each group.
struct GemmWeights {
  Dot dot;
  /// For one group. Each run is padded with zeros to whole steps.
  PanelLayout layout;
  /// Null if int32 might not hold the sums.
  std::shared_ptr<void> panels{};
  /// The bits of floats, or integers. For bytes it has a constant input zero point folded in.
  std::vector<int32_t> bias{};
  std::vector<float> multipliers{};
  /// For bytes: the sum of each column's weights, with their zero point taken off.
  std::vector<int32_t> column_sums{};
  /// For bytes whose stored weights are not centred: what to add for each unit of a row's sum.
  int32_t row_sum_factor = 0;
  int64_t groups = 1;

  const std::byte* group(int64_t index) const {
    return static_cast<const std::byte*>(panels.get()) + index * layout.bytes();
  }
  size_t byte_size() const;
};

/// From the cache, or packed now.
std::shared_ptr<const GemmWeights> gemm_weights(const LayerSpec& spec, const Target& target);

/// The encoding in which the kernel reads an input that is stored as `natural`.
Encoding operand_encoding(Dot dot, const Encoding& natural, const GemmKernels& kernels);

}  // namespace ulna::cpu

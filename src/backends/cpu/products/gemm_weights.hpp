#pragma once

#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "backends/cpu/panels.hpp"
#include "backends/cpu/products/layer.hpp"

namespace ulna::cpu {

/// How a window's depth lies in memory: as runs of contiguous elements.
struct WindowRuns {
  explicit WindowRuns(const Geometry& geometry);

  /// A whole row of the window where its taps are adjacent, and else one.
  int64_t taps_per_run;
  int64_t count;
  int64_t elements;
};

/// What an output pixel costs in `ThinGemmKernels`, if that is clearly less than in a plain GEMM.
std::optional<double> thin_cycles(const Geometry& geometry, const Target& target);

/// A product's weights, packed for GEMM. The arrays by column have `layout.padded_columns()`
/// entries for each group.
struct GemmWeights {
  /// Has no panels yet.
  GemmWeights(Dot dot, const Geometry& geometry, const Target& target);

  /// Packs columns whose runs `write_run` puts in the kernel's format.
  using RunWriter = FunctionRef<void(int64_t channel, int64_t run, std::byte* target)>;
  void pack_runs(int64_t runs, const Target& target, std::byte* place, RunWriter write_run) const;

  /// Spreads one value for each output channel over the padded columns. Null gives zeros.
  template <class T>
  std::vector<T> by_padded_column(const T* values) const {
    std::vector<T> padded(groups * layout.padded_columns());
    for (int64_t group = 0; values != nullptr && group < groups; ++group) {
      std::memcpy(&padded[group * layout.padded_columns()], values + group * layout.columns(),
                  layout.columns() * sizeof(T));
    }
    return padded;
  }

  /// The room that some bytes of the layout take.
  int64_t stored(int64_t bytes) const { return narrowing_offset ? bytes / 2 : bytes; }

  int64_t panels_bytes() const { return stored(groups * layout.bytes()); }

  int64_t panel_offset(int64_t group, int64_t column) const {
    return stored(group * layout.bytes() + layout.offset_of(column));
  }

  const std::byte* panel(int64_t group, int64_t column) const {
    return static_cast<const std::byte*>(panels.get()) + panel_offset(group, column);
  }

  /// Where `joins` has the panel that starts at a column.
  int64_t joins_offset(int64_t group, int64_t column) const {
    const int64_t panels = ceil_div(layout.columns(), layout.panel_columns());
    return (group * panels + column / layout.panel_columns()) * layout.k_groups();
  }

  /// Without the panels of integers, which the cache counts by themselves.
  size_t byte_size() const;

  Dot dot;
  /// For one group. Each run is padded with zeros to whole k-groups.
  PanelLayout layout;
  int64_t groups;
  /// Null if int32 might not hold the sums.
  std::shared_ptr<const void> panels;
  /// For words that are kept as int8 until they are used, in half the memory: what was taken off.
  std::optional<int32_t> narrowing_offset;
  /// The bits of floats, or integers. For bytes it has a constant input zero point folded in.
  std::vector<int32_t> bias;
  std::vector<float> multipliers;
  /// For bytes whose input zero point comes at run time: the sum of each column's centred weights.
  std::vector<int32_t> column_sums;
  /// The weights again as [column][depth], if they suit `ThinGemmKernels`.
  std::vector<float> thin_columns;
  /// For `small_bytes`; see `GemmPanels`.
  std::vector<uint8_t> joins;
  /// For bytes whose stored weights are not centred: what to add for each unit of a row's sum.
  int32_t row_sum_factor = 0;
};

inline bool takes_bytes(Dot dot) {
  return dot == Dot::bytes || dot == Dot::small_bytes || dot == Dot::byte_squares;
}

/// From the cache, or packed now.
std::shared_ptr<const GemmWeights> gemm_weights(const LayerSpec& spec, const Target& target);

/// Whether a saved model offers them.
bool has_saved_gemm_weights(const Product& product, const Target& target);

GemmWeights pack_integer_weights(const LayerSpec& spec, const Target& target);

/// The format in which the kernel reads an input that is stored as `natural`.
ElementFormat operand_format(Dot dot, const ElementFormat& natural, const GemmKernels& kernels);

}  // namespace ulna::cpu

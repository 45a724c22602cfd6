#pragma once

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/operands.hpp"
#include "backends/cpu/parallel.hpp"

namespace ulna::cpu {

constexpr int64_t float_bytes = sizeof(float);

/// Packing: the layout of a GEMM's right operand, in the order in which the micro-kernel reads it.
///
/// The columns are cut into panels of at most NR, and each panel holds its whole depth:
///
///   panel 0                              panel 1
///   k-group 0: columns 0 .. NR - 1       k-group 0: columns NR .. 2 NR - 1
///   k-group 1: columns 0 .. NR - 1       ...
///
/// So a tile reads one stream of whole vectors, whichever way the matrix was stored. The last panel
/// is filled with zeros up to a whole vector; the sums of those columns are never stored. Constant
/// weights are packed once, and others a panel at a time just before their use.
class PanelLayout {
 public:
  PanelLayout(int64_t k_groups, int64_t columns, Isa isa);

  int64_t k_groups() const { return k_groups_; }
  int64_t columns() const { return columns_; }
  int64_t panel_columns() const { return panel_columns_; }
  /// Rounded up to whole vectors.
  int64_t padded_columns() const { return padded_columns_; }
  int64_t bytes() const { return offset_of(padded_columns_); }
  /// Of the panel that starts at this column.
  int64_t offset_of(int64_t column) const { return column * k_groups_ * k_group_bytes; }

  /// The padded columns of the panel that starts at this column.
  int64_t width_at(int64_t column) const {
    return std::min(panel_columns_, padded_columns_ - column);
  }

  /// Packs the panels of some columns. `source` is at the first of them, and the strides are as for
  /// `OperandKernels::pack_panel`.
  void pack(const std::byte* source, int64_t k_stride, int64_t column_stride, Range columns,
            std::byte* packed) const;

  /// The panels for a range of columns, which must begin where a panel does.
  GemmPanels view(const std::byte* packed, Range columns) const {
    return {.data = packed + offset_of(columns.begin),
            .columns = columns.size(),
            .panel_columns = panel_columns_,
            .k_groups = k_groups_,
            .next = columns.end < columns_ ? packed + offset_of(columns.end) : nullptr};
  }

 private:
  const OperandKernels* kernels_;
  int64_t k_groups_;
  int64_t columns_;
  int64_t padded_columns_;
  int64_t panel_columns_;
};

/// Plain float rows, `stride` elements apart, as a GEMM's left operand and as its output.
GemmRows float_rows(const float* data, int64_t count, int64_t stride, int64_t depth);
TileEpilogue float_output(float* data, int64_t stride);

/// The form that stores requantised sums in this type. For float32 they are centred.
OutputForm requantized_form(DataType dtype);

}  // namespace ulna::cpu

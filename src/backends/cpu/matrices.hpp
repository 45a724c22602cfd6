#pragma once

#include "backends/cpu/fusion.hpp"

namespace ulna::cpu {

/// A batch of matrices with any strides, in elements. Transposes and slices around a product are
/// folded into these, so they move no data.
struct Matrices {
  /// In the compiled node's inputs; unused for its output.
  int slot = 0;
  int64_t offset = 0;
  /// One for each batch axis of the result, then the rows' and the columns'.
  Dims strides;

  int64_t row_stride() const { return strides[strides.rank() - 2]; }
  int64_t column_stride() const { return last(strides); }

  /// Of the matrix with this row-major index in a batch of this shape.
  int64_t offset_of(int64_t index, const Shape& batch) const;
};

/// Which axes of an operand may be the contiguous one.
enum class Contiguous { rows, rows_or_columns };

/// Adds an operand to the fused node's inputs, or else what a copy makes it from. Its batch axes
/// are broadcast to `batch_rank` of them.
Matrices read_matrices(Value operand, int batch_rank, Contiguous contiguous,
                       const Neighbours& neighbours, Fused& fused);

/// Sets the fused node's output to the result, or else to its transpose if that keeps rows whole.
Matrices write_matrices(Value result, const Neighbours& neighbours, Fused& fused);

}  // namespace ulna::cpu

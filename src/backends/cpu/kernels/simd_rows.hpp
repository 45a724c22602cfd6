#pragma once

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// Yields the rows' addresses in turn.
class RowWalker {
 public:
  explicit RowWalker(const GemmRows& rows) : rows_(&rows), left_in_line_(rows.width) {}

  ULNA_INLINE const std::byte* next() {
    const std::byte* row = rows_->data + offset_;
    offset_ += rows_->pixel_stride;
    if (--left_in_line_ == 0) [[unlikely]] {
      left_in_line_ = rows_->width;
      offset_ += rows_->line_stride - rows_->width * rows_->pixel_stride;
    }
    return row;
  }

  /// The next `count` rows, and then the first of them again.
  template <int Rows>
  ULNA_INLINE void take(const std::byte* (&rows)[Rows], int count) {
    if (count == Rows && left_in_line_ > Rows) [[likely]] {
      ULNA_UNROLL
      for (int r = 0; r < Rows; ++r) {
        rows[r] = rows_->data + offset_;
        offset_ += rows_->pixel_stride;
      }
      left_in_line_ -= Rows;
      return;
    }
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      rows[r] = r == 0 || r < count ? next() : rows[0];
    }
  }

 private:
  const GemmRows* rows_;
  int64_t left_in_line_;
  int64_t offset_ = 0;
};

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

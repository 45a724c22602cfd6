#pragma once

#include <cstddef>

#include "core/walk.hpp"

namespace ulna {

/// Copies the elements of a shape from one layout to another. All data movement comes here.
/// Strides count elements, of 1, 2, 4 or 8 bytes, and those of the source may be zero or negative.
/// Neither making a copier nor running it allocates.
class StridedCopier {
 public:
  StridedCopier(const Shape& shape, size_t element_size, const Dims& source_strides,
                const Dims& target_strides);

  /// The work comes in rows, which threads may share out.
  int64_t rows() const { return rows_.count(); }
  int64_t row_bytes() const { return columns_.count * element_size_; }

  /// Both pointers are to the element at index zero.
  void operator()(const void* source, void* target, int64_t begin_row, int64_t end_row) const;
  void operator()(const void* source, void* target) const { (*this)(source, target, 0, rows()); }

  struct Axis {
    int64_t count;
    int64_t source_stride;
    int64_t target_stride;
  };

 private:
  StridedCopier(const Walk& elements, size_t element_size);

  int64_t element_size_;
  Axis columns_;
  Walk rows_;
};

}  // namespace ulna

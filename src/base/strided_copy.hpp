#pragma once

#include <cstddef>

#include "base/walk.hpp"

namespace ulna {

/// Copies the elements of a shape from one layout to another. All data movement comes here.
/// Strides count elements, of 1, 2, 4 or 8 bytes, and those of the source may be zero or negative.
/// Neither making a copier nor running it allocates.
class StridedCopier {
 public:
  StridedCopier(const Shape& shape, size_t element_size, const Dims& source_strides,
                const Dims& target_strides);

  /// Both pointers are to the element at index zero. Threads may each do one of several shares.
  void operator()(const void* source, void* target, int64_t share = 0, int64_t shares = 1) const;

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

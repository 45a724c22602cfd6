#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>

#include "base/shape.hpp"

namespace ulna {

/// Goes through the indices of a shape in row-major order, and keeps an offset into each of up to
/// four tensors. Axes that every tensor crosses evenly are merged, so runs are as long as can be.
class Walk {
 public:
  using Offsets = std::array<int64_t, 4>;

  /// Each tensor has one stride for each axis.
  Walk(const Shape& shape, std::initializer_list<Dims> strides);

  /// Through a dense result, which is tensor 0, and operands that broadcast to it.
  static Walk broadcast(const Shape& result, std::initializer_list<Shape> operands);

  int64_t count() const { return count_; }

  /// The merged axes, of which there is at least one, and each tensor's strides along them.
  const Shape& shape() const { return shape_; }
  Dims strides(size_t tensor) const;

  /// How far each offset moves from one element of a run to the next.
  const Offsets& steps() const { return strides_[shape_.rank() - 1]; }

  /// Calls visit(offsets, length) for each run along the innermost axis, within the elements from
  /// `begin` up to `end`.
  template <class Visitor>
  void for_each_run(int64_t begin, int64_t end, const Visitor& visit) const {
    if (begin >= end) {
      return;
    }
    const int inner = shape_.rank() - 1;
    Cursor cursor = seek(begin);
    for (int64_t left = end - begin; left > 0; next_row(cursor)) {
      const int64_t length = std::min(left, shape_[inner] - cursor.index[inner]);
      visit(cursor.offsets, length);
      left -= length;
    }
  }

  /// Calls visit(offsets) for each element.
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    for_each_run(0, count_, [&](Offsets offsets, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        visit(offsets);
        advance(offsets, steps(), 1);
      }
    });
  }

 private:
  struct Cursor {
    std::array<int64_t, Shape::max_rank> index{};
    Offsets offsets{};
  };

  Walk() = default;
  void merge_axes(const Shape& shape, std::span<const Dims> strides);
  Cursor seek(int64_t element) const;

  static void advance(Offsets& offsets, const Offsets& strides, int64_t distance) {
    for (size_t tensor = 0; tensor < offsets.size(); ++tensor) {
      offsets[tensor] += strides[tensor] * distance;
    }
  }

  void next_row(Cursor& cursor) const {
    for (int axis = shape_.rank() - 1; axis > 0; --axis) {
      if (cursor.index[axis] != 0) {
        advance(cursor.offsets, strides_[axis], -cursor.index[axis]);
        cursor.index[axis] = 0;
      }
      advance(cursor.offsets, strides_[axis - 1], 1);
      if (++cursor.index[axis - 1] < shape_[axis - 1]) {
        return;
      }
    }
  }

  Shape shape_;
  std::array<Offsets, Shape::max_rank> strides_{};
  int64_t count_ = 0;
};

/// A shape seen as [outer, size, inner] around one axis. A lane is the `size` elements along it.
struct Lanes {
  Lanes(const Shape& shape, int axis);

  int64_t count() const { return outer * inner; }

  /// Where element i of a lane lies in the tensor.
  int64_t at(int64_t lane, int64_t i) const {
    return (lane / inner * size + i) * inner + lane % inner;
  }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

}  // namespace ulna

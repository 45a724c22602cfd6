#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include <ulna/export.hpp>

namespace ulna {

/// The dimensions of a tensor, outermost first. A shape never allocates.
class ULNA_API Shape {
 public:
  static constexpr int max_rank = 8;
  /// Stands for a dimension that the model leaves to be chosen at each run.
  static constexpr int64_t open = -1;

  /// The shape of a scalar.
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }

  /// Appends an innermost dimension. Throws past `max_rank`.
  void push_back(int64_t dim);

  /// The number of elements. Throws if a dimension is open or the product overflows.
  int64_t count() const;

  bool operator==(const Shape& other) const = default;

 private:
  std::array<int64_t, max_rank> dims_{};
  int rank_ = 0;
};

/// "[1, 224, 224, 3]"
ULNA_API std::string to_string(const Shape& shape);

}  // namespace ulna

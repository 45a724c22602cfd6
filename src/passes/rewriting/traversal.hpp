#pragma once

#include <optional>
#include <vector>

#include "ops/movement.hpp"

namespace ulna {

/// The order in which a copy reads the elements of its source, as nested loops. It knows nothing of
/// either side's axes, so a reshape leaves it as it is.
class Traversal {
 public:
  Traversal(const op::StridedCopy& copy, const Shape& source);

  bool operator==(const Traversal& other) const = default;

  /// What results from reshaping to `shape` and copying again, if loops can still describe it.
  std::optional<Traversal> then(const op::StridedCopy& next, const Shape& shape) const;

  /// Whether it reads all the elements of a source, in order.
  bool is_identity(int64_t source_count) const;

  /// How many times in a row an axis of the result reads each thing that it reads.
  int64_t repeats(const Shape& result, int axis) const;

  /// The copy between these shapes that does the same, if there is one.
  std::optional<op::StridedCopy> as_copy(const Shape& source, const Shape& result) const;

  struct Shapes {
    Shape source;
    Shape result;
  };
  /// Shapes with an axis for each loop, to try `as_copy` with.
  std::optional<Shapes> fitting_shapes(int64_t source_count) const;

 private:
  struct Loop {
    int64_t count;
    int64_t stride;

    bool operator==(const Loop& other) const = default;
  };
  using Loops = std::vector<Loop>;

  explicit Traversal(int64_t offset) : offset_(offset) {}
  /// Adds an innermost loop, joined with the one round it if they make one run.
  void append(Loop loop);
  /// Adds the loops that visit `count` indices of an axis. False if no loops can.
  bool append_range(const Loops& axis, int64_t start, int64_t count, int64_t step);
  /// The loops that make up each axis of a shape.
  std::optional<std::vector<Loops>> split(const Shape& shape) const;

  int64_t offset_;
  /// Outermost first; none has a count of 1.
  Loops loops_;
};

}  // namespace ulna

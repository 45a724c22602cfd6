// Strided copies as nested loops, in which form they can be compared and composed.

#include "passes/rewriting/traversal.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace ulna {
namespace {

constexpr int64_t unassigned = -1;

/// Gives the input axes that no loop runs along to the output axes that read just one index.
void assign_remaining_axes(Dims& axes) {
  for (int axis = 0; axis < axes.rank(); ++axis) {
    if (axes[axis] == unassigned && !contains(axes, axis)) {
      axes[axis] = axis;
    }
  }
  for (int axis = 0; axis < axes.rank(); ++axis) {
    for (int free = 0; axes[axis] == unassigned; ++free) {
      if (!contains(axes, free)) {
        axes[axis] = free;
      }
    }
  }
}

/// The axis of a shape along which a stride other than 0 moves.
int axis_of_stride(const Shape& shape, const Dims& strides, int64_t stride) {
  int axis = 0;
  while (axis + 1 < shape.rank() && (shape[axis] == 1 || strides[axis] > std::abs(stride))) {
    ++axis;
  }
  return axis;
}

}  // namespace

Traversal::Traversal(const op::StridedCopy& copy, const Shape& source)
    : offset_(copy.source_offset(source)) {
  const Dims strides = copy.source_strides(source);
  for (int axis = 0; axis < strides.rank(); ++axis) {
    append({copy.shape[axis], strides[axis]});
  }
}

void Traversal::append(Loop loop) {
  if (loop.count == 1) {
    return;
  }
  if (!loops_.empty() && loops_.back().stride == loop.count * loop.stride) {
    loops_.back() = {loops_.back().count * loop.count, loop.stride};
  } else {
    loops_.push_back(loop);
  }
}

std::optional<std::vector<Traversal::Loops>> Traversal::split(const Shape& shape) const {
  std::vector<Loops> axes(shape.rank());
  Loops rest(loops_.rbegin(), loops_.rend());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (int64_t size = shape[axis]; size > 1; size /= axes[axis].back().count) {
      Loop& loop = rest.back();
      if (size % loop.count == 0) {
        axes[axis].push_back(loop);
        rest.pop_back();
      } else if (loop.count % size == 0) {
        loop.count /= size;
        axes[axis].push_back({size, loop.stride * loop.count});
      } else {
        return std::nullopt;
      }
    }
  }
  return axes;
}

bool Traversal::append_range(const Loops& axis, int64_t start, int64_t count, int64_t step) {
  int64_t inner = 1;
  for (size_t i = axis.size(); i-- > 0;) {
    offset_ += start / inner % axis[i].count * axis[i].stride;
    inner *= i > 0 ? axis[i].count : 1;
  }
  if (count == 1 || step == 0) {
    append({count, 0});
    return true;
  }
  // Only the outermost loop can be cut or stepped; those inside it must run whole.
  if (inner > 1 && (step != 1 || start % inner != 0 || count % inner != 0)) {
    return false;
  }
  append({count / inner, axis[0].stride * step});
  std::for_each(axis.begin() + 1, axis.end(), [this](Loop loop) { append(loop); });
  return true;
}

std::optional<Traversal> Traversal::then(const op::StridedCopy& next, const Shape& shape) const {
  const auto axes = split(shape);
  if (!axes) {
    return std::nullopt;
  }
  Traversal both(offset_);
  for (int axis = 0; axis < next.shape.rank(); ++axis) {
    if (!both.append_range((*axes)[next.axes[axis]], next.starts[axis], next.shape[axis],
                           next.steps[axis])) {
      return std::nullopt;
    }
  }
  return both;
}

bool Traversal::is_identity(int64_t source_count) const {
  return loops_.size() == 1 && loops_[0].count == source_count && loops_[0].stride == 1;
}

int64_t Traversal::repeats(const Shape& result, int axis) const {
  const auto axes = split(result);
  if (!axes || (*axes)[axis].empty()) {
    return 1;
  }
  const Loop innermost = (*axes)[axis].back();
  return innermost.stride == 0 ? innermost.count : 1;
}

std::optional<op::StridedCopy> Traversal::as_copy(const Shape& source, const Shape& result) const {
  const int rank = source.rank();
  const auto axes = rank == result.rank() ? split(result) : std::nullopt;
  if (!axes) {
    return std::nullopt;
  }
  const Dims strides = strides_of(source);
  op::StridedCopy copy{result, filled(rank, unassigned), filled(rank, 0), filled(rank, 1)};
  for (int axis = 0; axis < rank; ++axis) {
    const Loops& loops = (*axes)[axis];
    if (loops.size() > 1) {
      return std::nullopt;
    }
    if (loops.size() == 1 && loops[0].stride == 0) {
      copy.steps[axis] = 0;
    } else if (loops.size() == 1) {
      const int from = axis_of_stride(source, strides, loops[0].stride);
      if (contains(copy.axes, from) || loops[0].stride % strides[from] != 0) {
        return std::nullopt;
      }
      copy.axes[axis] = from;
      copy.steps[axis] = loops[0].stride / strides[from];
    }
  }
  assign_remaining_axes(copy.axes);

  for (int axis = 0; axis < rank; ++axis) {
    const int from = static_cast<int>(copy.axes[axis]);
    copy.starts[axis] = offset_ / strides[from] % source[from];
    const int64_t end = copy.starts[axis] + (result[axis] - 1) * copy.steps[axis];
    if (end < 0 || end >= source[from]) {
      return std::nullopt;
    }
  }
  return copy;
}

std::optional<Traversal::Shapes> Traversal::fitting_shapes(int64_t source_count) const {
  if (loops_.size() >= Shape::max_rank) {
    return std::nullopt;
  }
  Shapes shapes;
  std::vector<int64_t> strides;
  for (const Loop& loop : loops_) {
    shapes.result.push_back(loop.count);
    strides.push_back(std::abs(loop.stride));
  }
  std::sort(strides.begin(), strides.end(), std::greater());
  int64_t rest = source_count;
  for (const int64_t stride : strides) {
    const int64_t inner = stride == 0 ? rest : stride;
    if (rest % inner != 0) {
      return std::nullopt;
    }
    shapes.source.push_back(rest / inner);
    rest = inner;
  }
  if (rest > 1) {
    shapes.source.push_back(rest);
    shapes.result.push_back(1);
  }
  return shapes;
}

}  // namespace ulna

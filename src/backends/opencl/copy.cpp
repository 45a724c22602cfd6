#include "backends/opencl/copy.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

using Axis = Copy::Axis;

/// Lower ranks share its program.
constexpr size_t least_rank = 4;

bool is_padded(const Axis& axis) { return axis.size != axis.extent; }

/// As few axes as walk the same elements, and at least one.
std::vector<Axis> merged_axes(const Copy& copy) {
  std::vector<Axis> axes;
  for (const Axis& inner : copy.axes) {
    if (inner.extent == 1) {
      continue;
    }
    Axis* outer = axes.empty() ? nullptr : &axes.back();
    const int64_t n = inner.extent;
    if (outer != nullptr && !is_padded(inner) &&
        (!is_padded(*outer) || copy.mode == op::PadMode::constant) &&
        outer->from_stride == inner.from_stride * n && outer->to_stride == inner.to_stride * n &&
        outer->zero_stride == inner.zero_stride * n) {
      *outer = {outer->extent * n, inner.from_stride, outer->size * n,
                outer->before * n, inner.zero_stride, inner.to_stride};
    } else {
      axes.push_back(inner);
    }
  }
  return axes.empty() ? std::vector<Axis>{{1, 0}} : axes;
}

/// Whether every fourth element along the last axis starts an aligned vector.
bool has_vectors(const std::vector<Axis>& axes, int64_t start, int64_t Axis::*stride) {
  return axes.back().*stride == 1 && axes.back().extent % 4 == 0 && start % 4 == 0 &&
         std::all_of(axes.begin(), axes.end() - 1,
                     [&](const Axis& axis) { return axis.*stride % 4 == 0; });
}

Dims list_of(const std::vector<Axis>& axes, int64_t Axis::*field) {
  Dims values;
  for (const Axis& axis : axes) {
    values.push_back(axis.*field);
  }
  return values;
}

}  // namespace

Copy Copy::of(const View& view, const Shape& shape) {
  Copy copy{view.operand, view.start};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    copy.axes.push_back({shape[axis], view.strides[axis]});
  }
  copy.make_dense();
  return copy;
}

void Copy::make_dense() {
  int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    axis->to_stride = stride;
    stride = checked_multiply(stride, axis->extent);
  }
}

int64_t Copy::count() const {
  int64_t product = 1;
  for (const Axis& axis : axes) {
    product *= axis.extent;
  }
  return product;
}

int Copy::width() const {
  return has_vectors(merged_axes(*this), to_start, &Axis::to_stride) ? 4 : 1;
}

Hash Copy::hash() const {
  return Hash().add(from_start).add_bytes(axes.data(), axes.size() * sizeof(Axis));
}

Launch Copy::launch(const Epilogue& epilogue, const Traits& traits) const {
  std::vector<Axis> walk = merged_axes(*this);
  const Axis inner = walk.back();
  const bool pads_whole_vectors =
      !is_padded(inner) ||
      (mode == op::PadMode::constant && inner.before % 4 == 0 && inner.size % 4 == 0);
  const bool is_contiguous = !is_general && !zeros && pads_whole_vectors &&
                             has_vectors(walk, from_start, &Axis::from_stride);
  const bool pads = is_general || std::any_of(walk.begin(), walk.end(), is_padded);
  walk.insert(walk.begin(), least_rank - std::min(walk.size(), least_rank), {1, 0});

  Launch launch = launch_over(count(), "copy", {"copy"}, epilogue, traits);
  launch.define("RANK", walk.size())
      .define("CONTIGUOUS", is_contiguous)
      .reads("x", source)
      .size("from_start", from_start)
      .size("to_start", to_start)
      .divisors("extents", list_of(walk, &Axis::extent))
      .sizes("from_strides", list_of(walk, &Axis::from_stride))
      .sizes("to_strides", list_of(walk, &Axis::to_stride));
  if (pads) {
    launch.define("PAD", mode)
        .sizes("sizes", list_of(walk, &Axis::size))
        .sizes("before", list_of(walk, &Axis::before));
  }
  if (fill) {
    launch.define("FILL").reads("fill", fill);
  }
  if (zeros) {
    launch.define("ZEROS")
        .reads("zeros", zeros)
        .sizes("zero_strides", list_of(walk, &Axis::zero_stride));
  }
  return launch;
}

Launch launch_over(int64_t count, std::string_view kernel, std::vector<std::string_view> files,
                   const Epilogue& epilogue, const Traits& traits) {
  const int group_size = traits.usual_group_size();
  Launch launch(kernel, std::move(files), ceil_div(count / epilogue.width(), group_size),
                group_size);
  launch.size("count", count);
  epilogue.attach_to(launch);
  return launch;
}

}  // namespace ulna::opencl

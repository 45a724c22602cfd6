#include "builder/resize.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "ops/resize.hpp"

namespace ulna {
namespace {

/// Far above what any real image needs, and low enough that making the tables stays quick.
constexpr double most_table_entries = 1 << 26;

/// Computing an entry takes about as long as reading and writing this many elements.
constexpr double work_per_entry = 16;

double nearest_to(double position, NearestRule rule) {
  switch (rule) {
    case NearestRule::floor:
      return std::floor(position);
    case NearestRule::ceil:
      return std::ceil(position);
    case NearestRule::half_down:
      return std::ceil(position - 0.5);
    case NearestRule::half_up:
      break;
  }
  return std::floor(position + 0.5);
}

int64_t clamp_to_axis(double index, int64_t size) {
  return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(size - 1)));
}

/// The weight of a tap at some distance from the position.
double kernel(const ResizeMode& mode, double distance) {
  const double d = std::fabs(distance) / std::max(mode.kernel_scale, 1.0);
  if (mode.interpolation == Interpolation::linear) {
    return std::max(1 - d, 0.0);
  }
  const double a = mode.cubic_coefficient;
  if (d <= 1) {
    return ((a + 2) * d - (a + 3)) * d * d + 1;
  }
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/// A weight of zero would still pass on a NaN or an infinity from an element that the result does
/// not depend on. Such taps share the element and the weight of another one instead.
void replace_idle_taps(std::span<int64_t> indices, std::span<double> weights) {
  const auto idle = static_cast<double>(std::count(weights.begin(), weights.end(), 0.0));
  const size_t heaviest = std::max_element(weights.begin(), weights.end()) - weights.begin();
  weights[heaviest] /= idle + 1;
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    if (weights[tap] == 0) {
      indices[tap] = indices[heaviest];
      weights[tap] = weights[heaviest];
    }
  }
}

struct Tables {
  std::vector<int64_t> indices;
  std::vector<double> weights;

  /// Appends the taps round a position, with weights that add up to 1.
  void add_row(double position, int64_t taps, int64_t size, const ResizeMode& mode) {
    const double first = std::floor(position) + 1 - static_cast<double>(taps) / 2;
    double total = 0;
    for (int64_t t = 0; t < taps; ++t) {
      const double index = first + static_cast<double>(t);
      const bool is_outside = index < 0 || index >= static_cast<double>(size);
      indices.push_back(clamp_to_axis(index, size));
      weights.push_back(is_outside && mode.exclude_outside ? 0 : kernel(mode, index - position));
      total += weights.back();
    }
    for (double& weight : std::span(weights).last(taps)) {
      weight /= total == 0 ? 1 : total;
    }
    replace_idle_taps(std::span(indices).last(taps), std::span(weights).last(taps));
  }
};

Value interpolate(Value x, int axis, const std::vector<double>& positions, const ResizeMode& mode) {
  const double radius = mode.interpolation == Interpolation::linear ? 1 : 2;
  const double width = 2 * std::ceil(radius * std::max(mode.kernel_scale, 1.0));
  if (!(width * static_cast<double>(positions.size() + 1) <= most_table_entries)) {
    fail(ErrorKind::limit, "resizing to {} elements with {} taps each exceeds the limit of {} taps",
         positions.size(), width, most_table_entries);
  }
  const Shape shape{std::ssize(positions), static_cast<int64_t>(width)};
  x.graph().count_folding_work(work_per_entry * static_cast<double>(shape.count()));
  Tables tables;
  for (const double position : positions) {
    tables.add_row(position, shape[1], x.dim(axis), mode);
  }
  return apply(op::Resize{axis},
               {x, integer_constant(x.graph(), {DataType::int32, shape}, tables.indices),
                real_constant(x.graph(), {DataType::float32, shape}, tables.weights)});
}

}  // namespace

Value resize(Value x, int64_t axis, const std::vector<double>& positions, const ResizeMode& mode) {
  const int64_t size = x.dim(axis);
  require((size > 0 || positions.empty()) && size <= INT32_MAX,
          "cannot resize an axis of size {}; it must have 1 to {} elements", size, INT32_MAX);
  x.graph().count_folding_work(work_per_entry * static_cast<double>(positions.size()));
  const bool is_nearest = mode.interpolation == Interpolation::nearest;
  bool changes = std::ssize(positions) != size || (!is_nearest && mode.kernel_scale > 1);
  std::vector<int64_t> nearest;
  nearest.reserve(positions.size());
  for (const double position : positions) {
    require(std::isfinite(position), "a resize reads at position {}, which is not finite",
            position);
    const int64_t own_index = std::ssize(nearest);
    nearest.push_back(clamp_to_axis(nearest_to(position, mode.nearest), size));
    changes = changes || (is_nearest ? nearest.back() != own_index
                                     : position != static_cast<double>(own_index));
  }
  if (!changes) {
    return x;
  }
  if (is_nearest) {
    const TensorType type{DataType::int32, {std::ssize(nearest)}};
    return gather(x, integer_constant(x.graph(), type, nearest), axis);
  }
  return interpolate(x, normalize_axis(axis, x.rank()), positions, mode);
}

}  // namespace ulna

#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace ulna {

enum class Interpolation { nearest, linear, cubic };

/// Which element is nearest to a position.
enum class NearestRule { floor, ceil, half_down, half_up };

struct ResizeMode {
  Interpolation interpolation = Interpolation::linear;
  NearestRule nearest = NearestRule::floor;
  /// The parameter of Keys' cubic kernel.
  double cubic_coefficient = -0.75;
  /// Whether taps outside the input get no weight. Otherwise they read the edge.
  bool exclude_outside = false;
  /// Above 1, widens the kernel by this factor, which is antialiasing when shrinking.
  double kernel_scale = 1;
};

/// Resamples x along an axis. `positions` says where each output element lies in the input, whose
/// element i is at i; each format has its own rules for them. Nearest neighbours are a Gather, and
/// take any type. Resize the inner axis first: the quantisation pass looks for that order.
Value resize(Value x, int64_t axis, const std::vector<double>& positions, const ResizeMode& mode);

}  // namespace ulna

#pragma once

#include <algorithm>
#include <vector>

#include "base/arithmetic.hpp"
#include "ops/pool.hpp"

// Which taps of a sliding window meet which elements.

namespace ulna::op {

/// The taps k, from `begin` up to `end`, for which start + k * dilation lies inside an axis.
struct TapRange {
  TapRange(int64_t start, int64_t taps, int64_t dilation, int64_t axis_size)
      : begin(start < 0 ? ceil_div(-start, dilation) : 0),
        end(std::min(taps, ceil_div(std::max<int64_t>(axis_size - start, 0), dilation))) {}

  int64_t count() const { return std::max<int64_t>(end - begin, 0); }

  int64_t begin;
  int64_t end;
};

struct Tap {
  /// Row-major within the window.
  int64_t index;
  /// Row-major within the image, over its batch and spatial axes.
  int64_t pixel;
};

/// The batch and spatial axes of a channels-last shape, as one.
inline int64_t pixel_count(const Shape& shape) { return count_between(shape, 0, shape.rank() - 1); }

/// The taps that lie inside `image`, when the window stands at one pixel of `positions`. Both
/// shapes are channels last.
std::vector<Tap> taps_at(const Window& window, const Shape& image, const Shape& positions,
                         int64_t position);

/// One axis's factor of what an average pool divides by, at an output index. It is at least 1.
int64_t divisor_along(const Pool& pool, int axis, int64_t input_size, int64_t index);

/// The product of those factors, at one pixel of the output.
int64_t divisor_at(const Pool& pool, const Shape& input, const Shape& output, int64_t position);

/// [batch, spatial..., channels]
Shape image_shape(int64_t batch, const Dims& spatial, int64_t channels);

}  // namespace ulna::op

#include "ops/taps.hpp"

namespace ulna::op {
namespace {

/// The batch index and the spatial indices of a pixel.
Dims coordinates_of(int64_t pixel, const Shape& shape) {
  Dims coordinates = filled(shape.rank() - 1, 0);
  for (int axis = coordinates.rank() - 1; axis >= 0; --axis) {
    coordinates[axis] = pixel % shape[axis];
    pixel /= shape[axis];
  }
  return coordinates;
}

}  // namespace

std::vector<Tap> taps_at(const Window& window, const Shape& image, const Shape& positions,
                         int64_t position) {
  const Dims at = coordinates_of(position, positions);
  std::vector<Tap> taps{{0, at[0]}};
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t start = at[axis + 1] * window.strides[axis] - window.pad_before[axis];
    const TapRange range(start, window.size[axis], window.dilations[axis], image[axis + 1]);
    std::vector<Tap> extended;
    extended.reserve(taps.size() * range.count());
    for (const Tap tap : taps) {
      for (int64_t k = range.begin; k < range.end; ++k) {
        extended.push_back({tap.index * window.size[axis] + k,
                            tap.pixel * image[axis + 1] + start + k * window.dilations[axis]});
      }
    }
    taps = std::move(extended);
  }
  return taps;
}

int64_t divisor_along(const Pool& pool, int axis, int64_t input_size, int64_t index) {
  const Window& window = pool.window;
  int64_t start = index * window.strides[axis];
  if (pool.kind == PoolKind::average_with_padding) {
    input_size += window.pad_before[axis] + window.pad_after[axis];
  } else {
    start -= window.pad_before[axis];
  }
  const TapRange range(start, window.size[axis], window.dilations[axis], input_size);
  return std::max<int64_t>(range.count(), 1);
}

int64_t divisor_at(const Pool& pool, const Shape& input, const Shape& output, int64_t position) {
  const Dims at = coordinates_of(position, output);
  int64_t divisor = 1;
  for (int axis = 0; axis < pool.window.rank(); ++axis) {
    divisor *= divisor_along(pool, axis, input[axis + 1], at[axis + 1]);
  }
  return divisor;
}

Shape image_shape(int64_t batch, const Dims& spatial, int64_t channels) {
  Shape shape = concatenate({batch}, spatial);
  shape.push_back(channels);
  return shape;
}

}  // namespace ulna::op

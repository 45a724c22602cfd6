#include "formats/tflite/stepping.hpp"

#include "base/error.hpp"

namespace ulna::tflite {

void check_stepping(const Stepping& stepping) {
  require(stepping.padding == schema::Padding::SAME || stepping.padding == schema::Padding::VALID,
          "the padding is number {}, but must be SAME or VALID",
          static_cast<int>(stepping.padding));
  for (const int64_t step : concatenate(stepping.strides, stepping.dilations)) {
    require(step > 0, "the strides {} and dilations {} must be positive", stepping.strides,
            stepping.dilations);
  }
}

op::Window window_over(const Shape& shape, const Dims& size, const Stepping& stepping) {
  const int rank = stepping.strides.rank();
  require(shape.rank() == rank + 2 && size.rank() == rank,
          "a tensor {} and a kernel {} do not both have {} spatial axes", shape, size, rank);
  op::Window window = op::Window::of_size(size);
  window.strides = stepping.strides;
  window.dilations = stepping.dilations;
  if (stepping.padding == schema::Padding::SAME) {
    window.pad_to_same(op::spatial_dims(shape));
  }
  return window;
}

}  // namespace ulna::tflite

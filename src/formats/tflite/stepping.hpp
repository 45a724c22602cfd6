#pragma once

#include "formats/tflite/file.hpp"
#include "ops/window.hpp"

namespace ulna::tflite {

/// How a kernel moves, whichever options table says so.
struct Stepping {
  schema::Padding padding;
  Dims strides;
  Dims dilations = filled(strides.rank(), 1);
};

void check_stepping(const Stepping& stepping);

/// The window of a kernel that slides over a channels-last tensor of this shape.
op::Window window_over(const Shape& shape, const Dims& size, const Stepping& stepping);

}  // namespace ulna::tflite

#pragma once

#include "backends/opencl/launch.hpp"

namespace ulna::opencl {

/// What kernels/gemm_weights.cl needs to read constant weights through an image that lies in their
/// own buffer. Empty if the device has none that suits. A pixel is four weights, or 16 bytes.
Parameters weight_image(const Operand& weights, const Device& device, const Traits& traits);

}  // namespace ulna::opencl

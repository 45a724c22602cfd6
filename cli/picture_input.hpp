#pragma once

#include <ulna/tensor.hpp>

#include "options.hpp"
#include "picture.hpp"

namespace ulna::cli {

/// Fits the picture to the input's size, layout, channels and type, and adds each step to its
/// history. Where the input's size is open, the picture keeps its own.
Tensor fit_picture(Picture& picture, const TensorInfo& input, const Normalization& normalization);

}  // namespace ulna::cli

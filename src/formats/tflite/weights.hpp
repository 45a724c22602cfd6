#pragma once

#include "formats/tflite/file.hpp"
#include "ir/constant.hpp"

namespace ulna::tflite {

/// The elements of a constant tensor, as `type`. Dense ones stay in the file. Sparse ones, and
/// integers of 2 or 4 bits, are checked now and decoded whenever they are read.
Constant read_weights(const schema::Tensor& tensor, const TensorType& type,
                      const SharedBytes& bytes);

/// The float32 weights that `values` stand for, where each `block_size` of them along the last axis
/// share one of the `scales`, and one of the optional `zero_points`.
Constant scaled_by_blocks(const Constant& values, const Constant& scales,
                          const Constant& zero_points, int64_t block_size);

}  // namespace ulna::tflite

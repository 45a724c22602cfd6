#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/tile_epilogue.hpp"

namespace ulna::cpu {

/// Some lines of a depthwise convolution, or of one whose groups are too narrow to fill a GEMM's
/// vectors.
struct DepthwiseArgs {
  /// Each input line from the first output line's window on. Null where it is padding.
  const void* const* input_lines;
  int64_t input_width;
  /// Elements from pixel to pixel.
  int64_t pixel_stride;
  int64_t channels;

  int64_t output_lines;
  int64_t output_width;
  int64_t window_height;
  int64_t window_width;
  int64_t stride_y;
  int64_t stride_x;
  int64_t dilation_y;
  int64_t dilation_x;
  int64_t pad_left;

  /// A power of two, up to the lanes. Above one, the window must be three wide and not dilated
  /// across, with a stride of one or two, and a result must have at most `most_float_products`.
  int64_t group_size;
  /// [vector of channels][window_height][j][window_width][lanes], where channel c meets channel
  /// c ^ j of its group.
  const void* weights = nullptr;
  /// Optional: added after the sum, for the part of an integer bias that would make it inexact.
  const float* late_bias = nullptr;
  /// For words: what to take off each input.
  int32_t input_zero = 0;
  /// Its rows are the output's pixels.
  TileEpilogue epilogue;
};

struct DepthwiseKernels {
  int lanes;
  /// In float32. Most 8-bit layers use it too: a float holds their sums exactly, and one
  /// multiply-add is cheaper than widening multiplies on every processor.
  void (*convolve)(const DepthwiseArgs& args);
  /// For the other integer layers: int16 inputs, and int32 weights and sums. Groups have size 1.
  void (*convolve_words)(const DepthwiseArgs& args);

  template <Isa>
  static const DepthwiseKernels& of();
};

}  // namespace ulna::cpu

#pragma once

#include <cstdint>

#include "backends/cpu/isa.hpp"
#include "backends/cpu/kernels/tile_epilogue.hpp"

namespace ulna::cpu {

/// The transforms of Winograd's F(m x m, 3 x 3), which turn a tile of m x m outputs into
/// (m + 2)^2 independent products. All strides are in elements.
struct WinogradKernels {
  /// A tile's window in an image. Only some rows and columns lie inside; the rest is zero.
  struct Window {
    /// At the window's corner, which may lie outside.
    const float* corner;
    int64_t line_stride;
    int64_t channels;
    int first_row;
    int end_row;
    int first_column;
    int end_column;
    /// How many of the tile's rows and columns lie inside the output.
    int output_rows;
    int output_columns;
  };

  /// How much of a tile lies inside the output.
  struct Extent {
    int rows;
    int columns;
    /// The output's pixels from line to line.
    int64_t width;
    int64_t channels;
  };

  /// One panel of weights, as [plane][input channel][column].
  struct Panel {
    const float* planes;
    int64_t input_channels;
    /// In whole vectors.
    int64_t columns;
    /// Whether the planes are the nine taps, or else the points.
    bool holds_taps;
  };

  struct Transforms {
    /// The m of F(m x m, 3 x 3).
    int64_t tile;
    /// Point p of channel c goes to points[p * point_stride + c]. Returns false for a tile that
    /// must be computed directly, and then leaves the window's pixels in the place of the points.
    bool (*input)(const Window& window, float* points, int64_t point_stride);
    /// One row of points, for `count` kernels side by side, in whole vectors. Tap t of kernel k is
    /// taps[t * count + k].
    void (*weights)(const float* taps, int64_t count, int64_t row, float* points,
                    int64_t point_stride);
    void (*output)(const float* points, int64_t point_stride, const Extent& extent,
                   const TileEpilogue& epilogue);
    /// In the place of the products and `output`, from the pixels that `input` left.
    void (*direct)(const float* pixels, int64_t pixel_stride, const Panel& panel,
                   const Extent& extent, const TileEpilogue& epilogue);
  };

  Transforms tile2;
  Transforms tile4;
  /// Whether no value is NaN, infinite or so large that a transform might overflow.
  bool (*is_transformable)(const float* values, int64_t count);

  template <Isa>
  static const WinogradKernels& of();
};

}  // namespace ulna::cpu

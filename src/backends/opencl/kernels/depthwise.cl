// Depthwise convolution of images, with w as [WINDOW_Y, WINDOW_X, w_stride]. A work-item computes a
// patch of pixels for WIDTH channels, and loads each pixel under it once. Besides sums.cl's macros:
//
//   WINDOW_Y, WINDOW_X  the window's size
//   STRIDE_Y, STRIDE_X  its strides
//   PATCH_Y, PATCH_X    the patch's size, which is one pixel if the window is dilated
//   MULTIPLIED          defined if `multiplier` channels of the result share one of x
//   SKIPS_PADDING       defined if a weight may be infinite or NaN, and so may not meet a zero
//   FEEDS               see gemm_feed.cl

#define SPAN_Y ((PATCH_Y - 1) * STRIDE_Y + WINDOW_Y)
#define SPAN_X ((PATCH_X - 1) * STRIDE_X + WINDOW_X)

// Larger spans would take long to compile.
#if SPAN_Y * SPAN_X <= 128
#define UNROLL_SPAN UNROLL
#else
#define UNROLL_SPAN
#endif

INLINE void convolve_patch(int item, PARAMETERS) {
  int image = item;
  const int channel = take(&image, channel_groups) * WIDTH;
  const int left = take(&image, patches_x) * PATCH_X;
  const int top = take(&image, patches_y) * PATCH_Y;
#ifdef MULTIPLIED
  const int x_channel = quotient(channel, multiplier);
#else
  const int x_channel = channel;
#endif
  const SUM zero = X_ZERO;

  SUM sums[PATCH_Y][PATCH_X][WIDTH] = {{{0}}};
  UNROLL_SPAN for (int i = 0; i < SPAN_Y; ++i) {
    const int row = top * STRIDE_Y - pad_y + i * dilation_y;
    const int row_start = (image * height + clamp(row, 0, height - 1)) * width;
    UNROLL_SPAN for (int j = 0; j < SPAN_X; ++j) {
      const int column = left * STRIDE_X - pad_x + j * dilation_x;
      // Loading the padding's nearest pixel spares a branch, so that the loads can overlap.
      SUM values[WIDTH];
      LOAD(WIDTH, x, (row_start + clamp(column, 0, width - 1)) * x_stride + x_channel, values);
      const bool inside = (uint)row < (uint)height && (uint)column < (uint)width;
      EACH_LANE { values[lane] = inside ? values[lane] - zero : 0; }

      UNROLL for (int p = 0; p < PATCH_Y * PATCH_X; ++p) {
        const int tap_y = i - p / PATCH_X * STRIDE_Y;
        const int tap_x = j - p % PATCH_X * STRIDE_X;
        if (tap_y >= 0 && tap_y < WINDOW_Y && tap_x >= 0 && tap_x < WINDOW_X) {
          SUM weights[WIDTH];
          LOAD(WIDTH, w, (tap_y * WINDOW_X + tap_x) * w_stride + channel, weights);
#ifdef SKIPS_PADDING
          EACH_LANE { weights[lane] = inside ? weights[lane] : 0; }
#endif
          SUM* sum = sums[p / PATCH_X][p % PATCH_X];
          EACH_LANE { sum[lane] = MULTIPLY_ADD(values[lane], weights[lane], sum[lane]); }
        }
      }
    }
  }

  UNROLL for (int p = 0; p < PATCH_Y * PATCH_X; ++p) {
    const int row = top + p / PATCH_X;
    const int column = left + p % PATCH_X;
    if (row < new_height && column < new_width) {
      const int pixel = (image * new_height + row) * new_width + column;
      finish(sums[p / PATCH_X][p % PATCH_X], pixel * channel_groups.value * WIDTH + channel,
             channel, ARGUMENTS);
    }
  }
}

#ifdef FEEDS
// A patch is one pixel, and so one row of the tile; see gemm_feed.cl.
INLINE void feed(int row_tile, local float* room, PARAMETERS) {
  const int items = fed_rows * channel_groups.value;
  const int end = min((row_tile + 1) * items, count);
#pragma unroll 2
  for (int item = row_tile * items + get_local_id(0); item < end; item += GROUP) {
    convolve_patch(item, ARGUMENTS);
  }
}
#else
KERNEL(depthwise) {
  UNPACK_NUMBERS
  const int item = get_global_id(0);
  if (item < count) {
    convolve_patch(item, ARGUMENTS);
  }
}
#endif

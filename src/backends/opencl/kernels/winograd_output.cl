// Takes `sums` [6, 6, tiles, columns] to each tile's 4 x 4 results, and hands those to the
// epilogue. A work-item has four columns of a tile. A row of results that has a faint one, or one
// that is not finite, is computed from x and w instead. See layers/winograd.cpp.

// A^T, in one dimension.
INLINE void from_points(const float4 m[6], float4 y[4]) {
  const float4 even_a = m[1] + m[2], odd_a = (m[1] - m[2]) * M_SQRT1_2_F;
  const float4 even_b = m[3] + m[4], odd_b = (m[3] - m[4]) * M_SQRT2_F;
  y[0] = m[0] + even_a + even_b;
  y[1] = odd_a + odd_b;
  y[2] = mad((float4)2.0f, even_b, even_a * 0.5f);
  y[3] = mad((float4)2.0f, odd_b, mad((float4)0.5f, odd_a, m[5]));
}

// The first of four results side by side.
typedef struct {
  int image, top, left, column;
} Row;

INLINE void finish_row(Row row, const float4 results[4], PARAMETERS) {
  const int pixel = (row.image * new_height + row.top) * new_width + row.left;
  UNROLL for (int j = 0; j < 4; ++j) {
    if (row.left + j < new_width) {
      float anchor[4];
      SPREAD(float, results[j], anchor);
      finish(anchor, (pixel + j) * columns.value + row.column, row.column, ARGUMENTS);
    }
  }
}

// Each tap has a sum of its own, which keeps them all short. The padding meets no weight.
INLINE void convolve_directly(Row row, float4 results[4], PARAMETERS) {
  UNROLL for (int j = 0; j < 4; ++j) { results[j] = 0; }
#pragma unroll 1
  for (int tap = 0; tap < 9; ++tap) {
    const int top = row.top + tap / 3 - pad_y, left = row.left + tap % 3 - pad_x;
    const int line = (row.image * height + clamp(top, 0, height - 1)) * width;
    float4 terms[4] = {(float4)0, (float4)0, (float4)0, (float4)0};
#pragma unroll 1
    for (int channel = 0; channel < channels; channel += 4) {
      float4 weights[4];
      UNROLL for (int i = 0; i < 4; ++i) {
        weights[i] = READ4(w, (tap * channels + channel + i) * w_stride + row.column);
      }
      UNROLL for (int j = 0; j < 4; ++j) {
        float values[4];
        LOAD(4, x, (line + clamp(left + j, 0, width - 1)) * channels + channel, values);
        UNROLL for (int i = 0; i < 4; ++i) {
          terms[j] = mad((float4)values[i], weights[i], terms[j]);
        }
      }
    }
    UNROLL for (int j = 0; j < 4; ++j) {
      if ((uint)top < (uint)height && (uint)(left + j) < (uint)width) {
        results[j] += terms[j];
      }
    }
  }
}

KERNEL(winograd_output) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * 4;
  if (index >= count) {
    return;
  }
  Row row = {index};
  row.column = take(&row.image, columns);
  const int tile = row.image;
  row.left = take(&row.image, tiles_x) * 4;
  const int top = take(&row.image, tiles_y) * 4;

  float4 down[4][6], results[4];
  UNROLL for (int j = 0; j < 6; ++j) {
    float4 column[6];
    UNROLL for (int i = 0; i < 6; ++i) { column[i] = READ4(sums, (6 * i + j) * count + index); }
    from_points(column, results);
    UNROLL for (int i = 0; i < 4; ++i) { down[i][j] = results[i]; }
  }
  uchar marks[4][4];
  UNROLL for (int i = 0; i < 4; ++i) { LOAD(4, faint, tile * 16 + i * 4, marks[i]); }

  int spoilt_rows = 0;
  UNROLL for (int i = 0; i < 4; ++i) {
    from_points(down[i], results);
    const float4 total = (results[0] + results[1]) + (results[2] + results[3]);
    bool is_spoilt = !isfinite((total.x + total.y) + (total.z + total.w));
    UNROLL for (int j = 0; j < 4; ++j) { is_spoilt |= marks[i][j] && row.left + j < new_width; }
    row.top = top + i;
    if (row.top < new_height && !is_spoilt) {
      finish_row(row, results, ARGUMENTS);
    }
    spoilt_rows |= (row.top < new_height && is_spoilt) << i;
  }
#pragma unroll 1
  for (row.top = top; spoilt_rows != 0; ++row.top, spoilt_rows >>= 1) {
    if (spoilt_rows & 1) {
      convolve_directly(row, results, ARGUMENTS);
      finish_row(row, results, ARGUMENTS);
    }
  }
}

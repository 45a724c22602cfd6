// Takes each tile's 6 x 6 pixels of x to `points` [6, 6, tiles, channels], and marks in `faint`
// [tiles, 4, 4] the results that those would spoil. See layers/winograd.cpp.
//
// A team of `parts` work-items shares out a tile's channels, four at a time.

// The most energy that a tile may have, as a multiple of that in a result's window. An even tile
// has 4. At the limit, the rounding error is up to 6e-5 of the window's usual result.
#define MOST_CONTRAST 128.0f

// B^T, in one dimension.
INLINE void to_points(const float4 d[6], float4 v[6]) {
  const float4 even_a = mad((float4)-2.0f, d[2], d[4]), odd_a = mad((float4)-2.0f, d[1], d[3]);
  const float4 even_b = mad((float4)-0.5f, d[2], d[4]), odd_b = mad((float4)-0.5f, d[1], d[3]);
  v[0] = mad((float4)-2.5f, d[2], d[0] + d[4]);
  v[1] = mad((float4)M_SQRT1_2_F, odd_a, even_a);
  v[2] = mad((float4)-M_SQRT1_2_F, odd_a, even_a);
  v[3] = mad((float4)M_SQRT2_F, odd_b, even_b);
  v[4] = mad((float4)-M_SQRT2_F, odd_b, even_b);
  v[5] = mad((float4)-2.5f, d[3], d[1] + d[5]);
}

INLINE float energy_of(float4 v) { return mad(v.x, v.x, mad(v.y, v.y, mad(v.z, v.z, v.w * v.w))); }

// Adds to each result's margin how much more energy its window has than it needs.
INLINE void transform(int tile, int channel, float margins[16], PARAMETERS) {
  int image = tile;
  const int left = take(&image, tiles_x) * 4 - pad_x;
  const int top = take(&image, tiles_y) * 4 - pad_y;
  float4 down[6][6];
  float thirds[6][4], total = 0;
  UNROLL for (int j = 0; j < 6; ++j) {
    float4 pixels[6], column[6];
    float energies[6];
    UNROLL for (int i = 0; i < 6; ++i) {
      const bool inside = (uint)(top + i) < (uint)height && (uint)(left + j) < (uint)width;
      const uint pixel = ((uint)image * height + top + i) * width + left + j;
      pixels[i] = inside ? READ4(x, pixel * channels + channel) : (float4)0;
      energies[i] = energy_of(pixels[i]);
      total += energies[i];
    }
    to_points(pixels, column);
    UNROLL for (int i = 0; i < 6; ++i) { down[i][j] = column[i]; }
    UNROLL for (int i = 0; i < 4; ++i) {
      thirds[j][i] = energies[i] + energies[i + 1] + energies[i + 2];
    }
  }
  UNROLL for (int i = 0; i < 6; ++i) {
    float4 row[6];
    to_points(down[i], row);
    UNROLL for (int j = 0; j < 6; ++j) {
      WRITE4(points, ((6 * i + j) * tiles + tile) * channels + channel, row[j]);
    }
  }
  UNROLL for (int n = 0; n < 16; ++n) {
    const float window = thirds[n % 4][n / 4] + thirds[n % 4 + 1][n / 4] + thirds[n % 4 + 2][n / 4];
    margins[n] += mad(total, -1 / MOST_CONTRAST, window);
  }
}

KERNEL(winograd_input) {
  UNPACK_NUMBERS
  local float board[16][GROUP + 1];
  const int id = get_local_id(0);
  const int teams = quotient(GROUP, parts);
  const int first_tile = get_group_id(0) * teams;
  const int tile = first_tile + quotient(id, parts);
  float margins[16] = {0};
#pragma unroll 1
  for (int channel = modulo(id, parts) * 4; channel < channels && tile < tiles;
       channel += parts.value * 4) {
    transform(tile, channel, margins, ARGUMENTS);
  }
  UNROLL for (int n = 0; n < 16; ++n) { board[n][id] = margins[n]; }
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
  for (int result = id; result < min(teams, tiles - first_tile) * 16; result += GROUP) {
    float margin = 0;
#pragma unroll 4
    for (int part = 0; part < parts.value; ++part) {
      margin += board[result % 16][result / 16 * parts.value + part];
    }
    WRITE(faint, first_tile * 16 + result, !(margin >= 0));
  }
}

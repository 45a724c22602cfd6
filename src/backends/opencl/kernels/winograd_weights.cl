// Takes w [3, 3, count] to its points, y [6, 6, count]. See layers/winograd.cpp.

// G, in one dimension. The points are 0, +-1 / sqrt(2), +-sqrt(2) and infinity.
INLINE void to_points(float g0, float g1, float g2, float u[6]) {
  const float even_a = mad(0.5f, g2, g0), even_b = mad(2.0f, g2, g0);
  u[0] = g0;
  u[1] = mad(M_SQRT1_2_F, g1, even_a) * (-2.0f / 3);
  u[2] = mad(-M_SQRT1_2_F, g1, even_a) * (-2.0f / 3);
  u[3] = mad(M_SQRT2_F, g1, even_b) * (1.0f / 6);
  u[4] = mad(-M_SQRT2_F, g1, even_b) * (1.0f / 6);
  u[5] = g2;
}

KERNEL(winograd_weights) {
  UNPACK_NUMBERS
  const int index = get_global_id(0);
  if (index >= count) {
    return;
  }
#define TAP(i, j) READ(w, (3 * (i) + (j)) * count + index)
  float down[3][6], points[6];
  UNROLL for (int j = 0; j < 3; ++j) { to_points(TAP(0, j), TAP(1, j), TAP(2, j), down[j]); }
  UNROLL for (int i = 0; i < 6; ++i) {
    to_points(down[0][i], down[1][i], down[2][i], points);
    UNROLL for (int j = 0; j < 6; ++j) { WRITE(y, (6 * i + j) * count + index, points[j]); }
  }
}

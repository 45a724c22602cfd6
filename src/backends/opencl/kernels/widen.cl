// Writes a compact matrix w [columns, depth] out as a GEMM's weights: y [depth, y_stride].

KERNEL(widen) {
  UNPACK_NUMBERS
  int first = get_global_id(0);
  const int column = take(&first, y_stride);
  first *= 4;
  if (first < depth) {
    float weights[4] = {0};
    if (column < columns) {
      WIDEN4(w, column, first, weights)
    }
    UNROLL for (int i = 0; i < 4; ++i) {
      WRITE(y, (first + i) * y_stride.value + column, weights[i]);
    }
  }
}

// Resizes by tables of indices and weights, which the host has checked.
//
//   QUANTIZED  defined for integers
//   LONG_SUMS  for floats; see carry.cl

#ifndef QUANTIZED
// Along one axis, from [outer, size, inner] to [outer, new_size, inner].
KERNEL(resize) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * WIDTH;
  if (index >= count) {
    return;
  }
  int outer = index;
  const int within = take(&outer, inner);
  const int first = take(&outer, new_size) * taps;

  float sums[WIDTH] = {0}, carried[WIDTH] = {0};
  for (int t = first; t < first + taps; ++t) {
    float values[WIDTH];
    LOAD(WIDTH, x, (outer * size + READ(indices, t)) * inner.value + within, values);
    const float weight = READ(weights, t);
    EACH_LANE {
      sums[lane] = mad(weight, values[lane], sums[lane]);
      CARRY_AFTER(t, sums[lane], carried[lane])
    }
  }
  EACH_LANE { sums[lane] = TOTAL(sums[lane], carried[lane]); }
  finish(sums, index, 0, ARGUMENTS);
}
#else
// Along both axes of an image, in the order of IntegerResize's formula.
KERNEL(resize) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * WIDTH;
  if (index >= count) {
    return;
  }
  int image = index;
  const int channel = take(&image, channels);
  const int first_column = take(&image, new_width) * column_taps;
  const int first_row = take(&image, new_height) * row_taps;

  float sums[WIDTH] = {0};
  for (int r = first_row; r < first_row + row_taps; ++r) {
    const int row = (image * height + READ(row_indices, r)) * width;
    float along_row[WIDTH] = {0};
    for (int c = first_column; c < first_column + column_taps; ++c) {
      int values[WIDTH];
      LOAD(WIDTH, x, (row + READ(column_indices, c)) * channels.value + channel, values);
      EACH_LANE { along_row[lane] += READ(column_weights, c) * (float)(values[lane] - input_zero); }
    }
    EACH_LANE { sums[lane] += READ(row_weights, r) * along_row[lane]; }
  }
  EACH_LANE { sums[lane] *= multiplier; }
  finish(sums, index, channel, ARGUMENTS);
}
#endif

// The maximum or the average of `taps` taps; see window.cl.
//
//   SUM             the type that the taps are put together in
//   MAXIMUM         defined for a maximum, as the value to start from
//   QUANTIZED       defined for an average of integers
//   COUNTS_PADDING  defined for an average that counts all taps before `ends`
//   LONG_SUMS       see carry.cl

KERNEL(pool) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * WIDTH;
  if (index >= count) {
    return;
  }
  int rest = index;
  const int channel = take(&rest, channels);
  const Place pixel = pixel_at(rest, ARGUMENTS);

  SUM sums[WIDTH], carried[WIDTH] = {0};
#ifdef MAXIMUM
  EACH_LANE { sums[lane] = MAXIMUM; }
#else
  EACH_LANE { sums[lane] = 0; }
#endif
  int counted = 0;
#pragma unroll 3
  for (int i = 0; i < taps; ++i) {
    const Place tap = tap_at(i, channel, ARGUMENTS);
    int offset;
    const bool inside = locate(pixel, tap, &offset, ARGUMENTS);
    SUM values[WIDTH];
    LOAD(WIDTH, x, offset, values);
    EACH_LANE {
#if defined(MAXIMUM)
      sums[lane] = inside ? LARGER(sums[lane], values[lane]) : sums[lane];
#elif defined(QUANTIZED)
      sums[lane] += inside ? values[lane] - input_zero : 0;
#else
      sums[lane] += inside ? values[lane] : 0;
      CARRY_AFTER(i, sums[lane], carried[lane])
#endif
    }
#ifdef COUNTS_PADDING
    bool counts = true;
    UNROLL for (int axis = 0; axis < SPATIAL; ++axis) {
      counts &= pixel.at[axis] + tap.at[axis] < ends.at[axis];
    }
    counted += counts;
#else
    counted += inside;
#endif
  }

  ANCHOR results[WIDTH];
  EACH_LANE {
#if defined(MAXIMUM)
    results[lane] = sums[lane];
#elif defined(QUANTIZED)
    results[lane] = (float)sums[lane] * exact_divide(multiplier, max(counted, 1));
#else
    results[lane] = TOTAL(sums[lane], carried[lane]) / max(counted, 1);
#endif
  }
  finish(results, index, channel, ARGUMENTS);
}

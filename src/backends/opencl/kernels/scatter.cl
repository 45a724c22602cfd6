// Scatter into x [rows, inner]. Updates of one row must apply in their order, which atomics would
// not keep. So the host sorts the updates by row, and each element of the result looks for its own.
//
//   COMBINE    defined for the second kernel: what becomes of an element and an update
//   LONG_SUMS  see carry.cl

#ifndef COMBINE
// The row of each tuple; see indices.cl.
KERNEL(scatter_rows) {
  UNPACK_NUMBERS
  const int tuple = get_global_id(0);
  if (tuple < count) {
    const int row = place_of_tuple(0, tuple, ARGUMENTS);
    finish(&row, tuple, 0, ARGUMENTS);
  }
}
#else
#define REPLACE(old, update) (update)

// `rows` are those of the `tuples` updates in ascending order, and `order` says whose each is.
KERNEL(scatter) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * WIDTH;
  if (index >= count) {
    return;
  }
  int row = index;
  const int within = take(&row, inner);
  int first = 0;
  for (int end = tuples; first < end;) {
    const int middle = (first + end) / 2;
    if (READ(rows, middle) < row) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }

  ANCHOR values[WIDTH];
  float carried[WIDTH] = {0};
  LOAD(WIDTH, x, index, values);
  for (int i = first; i < tuples && READ(rows, i) == row; ++i) {
    ANCHOR update[WIDTH];
    LOAD(WIDTH, updates, READ(order, i) * inner.value + within, update);
    EACH_LANE {
      values[lane] = COMBINE(values[lane], update[lane]);
      CARRY_AFTER(i - first, values[lane], carried[lane])
    }
  }
#if LONG_SUMS
  EACH_LANE { values[lane] += carried[lane]; }
#endif
  finish(values, index, 0, ARGUMENTS);
}
#endif

// op::Append. y is [lines, size, inner], and so is x, with `capacity` for the size. Without x, y
// holds its rows already.

KERNEL(append) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * WIDTH;
  if (index >= count) {
    return;
  }
  int line = index;
  const int within = take(&line, inner);
  const int row = take(&line, size);
#ifdef held_TYPE
  const int held_rows = COUNT_UP_TO(held, capacity);
#else
  const int held_rows = capacity;
#endif
#ifdef end_TYPE
  const int end_row = COUNT_UP_TO(end, size.value);
#else
  const int end_row = size.value;
#endif
  const int start =
      checked_start(ADDRESS(status, 0), check, READ(starts, quotient(line, lines_per_start)),
                    held_rows, added, end_row, IN_PLACE);
  if (start < 0 || row >= end_row || (IN_PLACE && row < start)) {
    return;
  }
  y_TYPE values[WIDTH] = {0};
  if (row < start) {
#if !IN_PLACE
    LOAD(WIDTH, x, (line * capacity + row) * inner.value + within, values);
#endif
  } else if (row < start + added) {
    LOAD(WIDTH, rows, (line * added + row - start) * inner.value + within, values);
  }
  STORE(WIDTH, y, index, values);
}

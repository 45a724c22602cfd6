// The index of an extreme of x [outer, size, inner] along its middle axis.
//
//   LARGEST    1 for the largest, or 0 for the smallest
//   LAST_WINS  1 for the last of equals, or 0 for the first

INLINE bool beats(x_TYPE a, x_TYPE b) { return (LARGEST ? a > b : a < b) || (a != a && b == b); }

KERNEL(arg_reduce) {
  UNPACK_NUMBERS
  const int index = get_global_id(0);
  if (index >= count) {
    return;
  }
  int outer = index;
  const int within = take(&outer, inner);
  const int first = outer * size * inner.value + within;

  x_TYPE best = READ(x, first);
  long winner = 0;
  for (int i = 1; i < size; ++i) {
    const x_TYPE value = READ(x, first + i * inner.value);
    if (LAST_WINS ? !beats(best, value) : beats(value, best)) {
      best = value;
      winner = i;
    }
  }
  finish(&winner, index, 0, ARGUMENTS);
}

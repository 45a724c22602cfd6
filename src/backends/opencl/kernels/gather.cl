// Gather and GatherNd. The result is [blocks, picks, inner], and x is [blocks, sizes..., inner].
// `blocks_per_batch` blocks share their picks.
//
//   DEPTH  the indices in a pick, one for each of `sizes`
//
// The first index that is out of range is left in `status`, with `check` to say whose it is.

KERNEL(gather) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * WIDTH;
  if (index >= count) {
    return;
  }
  int block = index;
  const int within = take(&block, inner);
  const int pick = take(&block, picks);
  const int tuple = quotient(block, blocks_per_batch) * picks.value + pick;

  UNROLL for (int axis = 0; axis < DEPTH; ++axis) {
    const int size = sizes.at[axis];
    long wanted = READ(indices, tuple * DEPTH + axis);
    if (wanted < -size || wanted >= size) {
      if (atomic_cmpxchg(ADDRESS(status, 0), 0, check) == 0) {
        WRITE(status, 1, size);
        WRITE(status, 2, (int)wanted);
        WRITE(status, 3, (int)(wanted >> 32));
      }
      wanted = 0;
    }
    block = block * size + (int)wanted + (wanted < 0 ? size : 0);
  }

  ANCHOR values[WIDTH];
  LOAD(WIDTH, x, block * inner.value + within, values);
  finish(values, index, 0, ARGUMENTS);
}

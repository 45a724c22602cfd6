// Gather and GatherNd. The result is [blocks, picks, inner], and x is [blocks, sizes..., inner].
// `blocks_per_batch` blocks share their picks, each of which is a tuple; see indices.cl.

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

  ANCHOR values[WIDTH];
  LOAD(WIDTH, x, place_of_tuple(block, tuple, ARGUMENTS) * inner.value + within, values);
  finish(values, index, 0, ARGUMENTS);
}

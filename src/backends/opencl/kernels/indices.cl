// Indices that come from a tensor. The first that is out of range is left in `status`, with `check`
// to say whose it is, and counts as zero.
//
//   DEPTH  the indices in a tuple, one for each of `sizes`

// The row-major place of a tuple in a tensor [blocks, sizes...].
INLINE int place_of_tuple(int block, int tuple, PARAMETERS) {
  UNROLL for (int axis = 0; axis < DEPTH; ++axis) {
    const int size = sizes.at[axis];
    long wanted = READ(indices, tuple * DEPTH + axis);
    if (wanted < -size || wanted >= size) {
      report(ADDRESS(status, 0), check, wanted, size, 0);
      wanted = 0;
    }
    block = block * size + (int)wanted + (wanted < 0 ? size : 0);
  }
  return block;
}

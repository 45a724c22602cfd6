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
      if (atomic_cmpxchg(ADDRESS(status, 0), 0, check) == 0) {
        WRITE(status, 1, size);
        WRITE(status, 2, (int)wanted);
        WRITE(status, 3, (int)(wanted >> 32));
      }
      wanted = 0;
    }
    block = block * size + (int)wanted + (wanted < 0 ? size : 0);
  }
  return block;
}

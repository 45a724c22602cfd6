// Saves the launch of the kernel that computes x, the feeder: each group computes its own rows.
//
// Groups cannot wait for each other, so those that share rows each have a copy of them, and x is
// `copies` matrices. If other kernels read the feeder's result too, it also goes to `shared_x`.
//
// The feeder's files come earlier in the program, with their own macros and one more:
//
//   FEEDS  The files then define no kernel, but feed(row_tile, room, ...), which writes a tile's
//          rows and may use 2 * GROUP floats of room. A tile has `fed_rows`, at most TILE_M.
//
// The GEMM has one more too, and without it is not fed:
//
//   FEEDER_ARGUMENTS(y, y_offset)  the rest of feed's arguments, given where it is to write

INLINE void feed_tile(local float* room, Tile tile, PARAMETERS) {
#ifdef FEEDER_ARGUMENTS
  feed(tile.row_tile, room, FEEDER_ARGUMENTS(x, x_offset + tile.matrix * x_batch));
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
}

// It is done while the first stages are on their way.
INLINE void share_x(Tile tile, PARAMETERS) {
#ifdef shared_x_TYPE
  const int start = tile.matrix * x_batch;
  const int first = tile.row * depth + (tile.matrix * GROUP + get_local_id(0)) * 4;
  const int end = tile.end_row * depth;
  for (int i = first; i < end; i += copies * GROUP * 4) {
    WRITE4(shared_x, i, READ4(x, start + i));
  }
#endif
}

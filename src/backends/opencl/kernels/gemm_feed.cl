// Saves the launch of the kernel that computes x, the feeder: each group computes its own rows.
//
// Groups cannot wait for each other, so those that share rows each have a copy of them, and x is
// `copies` matrices. If other kernels read the feeder's result too, it also goes to `shared_x`.
//
// The feeder's files come earlier in the program, with their own macros and one more:
//
//   FED_ROWS  the rows of a tile. The files then define no kernel, but feed(row_tile, room, ...),
//             which writes those rows and may use 2 * GROUP floats of room.
//
// The GEMM has one more too, and without it is not fed:
//
//   FEEDER_ARGUMENTS(y, y_offset)  the rest of feed's arguments, given where it is to write

INLINE void feed_tile(local float* room, Tile tile, PARAMETERS) {
#ifdef FEEDER_ARGUMENTS
  const int start = tile.matrix * x_batch;
  feed(tile.row / TILE_M, room, FEEDER_ARGUMENTS(x, x_offset + start));
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#ifdef shared_x_TYPE
  const int first = tile.row * depth + (tile.matrix * GROUP + get_local_id(0)) * 4;
  const int end = min(tile.row + TILE_M, rows) * depth;
  for (int i = first; i < end; i += copies * GROUP * 4) {
    WRITE4(shared_x, i, READ4(x, start + i));
  }
#endif
#endif
}

// Takes a staged GEMM's sums from the registers to the epilogue; see gemm.cl for the overview.
//
// They go through local memory, in the room that the stages have left. That adds the slices up, and
// gives neighbouring items neighbouring columns, so that their loads and stores join up. The room
// may not hold a whole tile, so the kernel writes one band of rows at a time, as
// [SLICES, EXIT_ROWS, EXIT_STRIDE], and calls emit_band for each. Its layout file defines:
//
//   EXIT_ROWS            the rows in a band
//   EXIT_STRIDE          the sums from one row to the next
//   TILE_ROW(band, row)  which row of the tile one of those is
//   EXIT_ORDER(sums)     optional: a swap of lanes that the kernel has made, which undoes itself

#ifndef EXIT_ORDER
#define EXIT_ORDER(sums) (sums)
#endif

#define EXIT_VECTORS (TILE_N / 4)
#define EXIT_ROWS_AT_ONCE (GROUP / EXIT_VECTORS)
#define EXIT_SIZE (SLICES * EXIT_ROWS * EXIT_STRIDE)

INLINE void emit_row(const local Sum4* sums, int band, uint row, Tile tile, PARAMETERS) {
  const uint column = (uint)get_local_id(0) % EXIT_VECTORS * 4;
  Sum4 total = sums[(row * EXIT_STRIDE + column) / 4];
  UNROLL for (int slice = 1; slice < SLICES; ++slice) {
    total += sums[((slice * EXIT_ROWS + row) * EXIT_STRIDE + column) / 4];
  }
  emit_in_tile(EXIT_ORDER(total), tile, TILE_ROW(band, row), tile.column + column, ARGUMENTS);
}

INLINE void emit_rows(const local Sum4* sums, int band, Tile tile, PARAMETERS) {
  const uint first = (uint)get_local_id(0) / EXIT_VECTORS;
  if (tile.column + (uint)get_local_id(0) % EXIT_VECTORS * 4 >= columns) {
    return;
  }
  if (EXIT_ROWS > EXIT_ROWS_AT_ONCE && tile.row + TILE_M <= tile.end_row) {
    // With no branch between them, the loads of the epilogues overlap.
#if COMPACT
#pragma unroll 4
#else
#pragma unroll
#endif
    for (int i = 0; i < EXIT_ROWS / EXIT_ROWS_AT_ONCE; ++i) {
      emit_row(sums, band, first + i * EXIT_ROWS_AT_ONCE, tile, ARGUMENTS);
    }
  } else {
#pragma unroll 1
    for (uint row = first; row < EXIT_ROWS && tile.row + TILE_ROW(band, row) < tile.end_row;
         row += EXIT_ROWS_AT_ONCE) {
      emit_row(sums, band, row, tile, ARGUMENTS);
    }
  }
}

INLINE void emit_band(const local Sum4* sums, int band, Tile tile, PARAMETERS) {
#ifdef tickets_TYPE
  if (splits.value == 1) {
    tile.is_whole = true;
    emit_rows(sums, band, tile, ARGUMENTS);
    return;
  }
#endif
  emit_rows(sums, band, tile, ARGUMENTS);
}

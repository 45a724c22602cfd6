// What the GEMM kernels share. Each computes [rows, depth] x [depth, columns] for a batch of
// matrices, or for the groups of a convolution, whose left matrix is read through window.cl.
//
// The host sees to it that a row of x, or a pixel's `channels`, is whole vectors, and that w is
// [depth, w_stride] with zeros past `columns`. A work-group has a tile of TILE_M x TILE_N results.
//
// Where the tiles are too few to fill the device, `splits` groups each sum `split_depth` of the
// depth into `partial` [splits, batches, rows, w_stride], and gemm_join.cl adds those up.

// Hands on four sums of a row, of which at least the first is inside the result.
INLINE void emit(Sum4 sums, int batch, int split, int row, int column, PARAMETERS) {
#ifndef EPILOGUE_STATEMENTS
  WRITE4(partial, ((split * batches + batch) * rows + row) * w_stride + column, sums);
#else
  SUM anchor[4];
  SPREAD(SUM, sums, anchor);
  const int index = batch * y_batch + row * y_stride + column;
  UNROLL for (int i = 0; i < 4; i += WIDTH) {
    if (i == 0 || column + i < columns) {
      finish(anchor + i, index + i, batch * channel_batch + column + i, ARGUMENTS);
    }
  }
#endif
}

#ifdef TILE_M
typedef struct {
  int batch, split, row, column;
  // Its stretch of the depth.
  int begin, end;
  // The matrix of x that it reads.
  int matrix;
} Tile;

// Groups that run together share rows of x, which is mostly the larger matrix.
INLINE Tile own_tile(PARAMETERS) {
  Tile tile;
  tile.batch = get_group_id(0);
  tile.column = take(&tile.batch, column_tiles) * TILE_N;
  tile.row = take(&tile.batch, row_tiles) * TILE_M;
  tile.split = take(&tile.batch, splits);
  tile.begin = tile.split * split_depth;
  tile.end = min(tile.begin + split_depth, depth);
#ifdef FEEDER_ARGUMENTS
  tile.matrix = tile.batch * column_tiles.value + tile.column / TILE_N;
#else
  tile.matrix = tile.batch;
#endif
  return tile;
}

// Rows past the end repeat the last one, which spares a check on every load.
INLINE Place row_at(Tile tile, int row, PARAMETERS) {
  Place place = pixel_at(min(tile.row + row, rows - 1), ARGUMENTS);
  place.offset += tile.matrix * x_batch;
  return place;
}

INLINE Place depth_at(int k, PARAMETERS) {
#if SPATIAL > 0
  const int channel = take(&k, channels);
  return tap_at(k, channel, ARGUMENTS);
#else
  return tap_at(0, k, ARGUMENTS);
#endif
}
#endif

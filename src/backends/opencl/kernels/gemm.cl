// The GEMM kernels: an overview, what the host gives them, and what they share.
//
// Each computes y [rows, columns] = x [rows, depth] * w [depth, columns], for a batch of matrices
// or for the groups of a convolution. A convolution's x is never written out: a row is a pixel of
// the result, the depth runs through the window's taps and then the channels, and window.cl finds
// each element in the image.
//
//   for each tile of TILE_M x TILE_N results, and each split of the depth    a work-group
//     for each TILE_K of that depth                                          a stage
//       copy a later stage of x and w to local memory                        gemm_stages.cl
//       for each block of ITEM_M x ITEM_N results, and each slice            a work-item or a warp
//         sums += the block's rows of x * its columns of w                   in registers
//     add the slices up, and hand whole rows to the epilogue                 gemm_exit.cl
//
// A tile loads TILE_M + TILE_N elements for TILE_M * TILE_N multiplications, so large tiles need
// less from memory, and blocks do the same for local memory. But a small product has too few large
// tiles to fill a device. It then shares out the depth as well: first among slices of one group,
// which meet in local memory, and then among groups, whose splits meet in global memory.
//
//   gemm_direct.cl     has no stages or slices, for devices with no fast local memory
//   gemm_tiled.cl      multiplies floats or integers from the stages
//   gemm_tensor.cl     multiplies halves from the stages, on NVIDIA's tensor cores
//   gemm_warpgroup.cl  does so with the instructions of NVIDIA's Hopper
//   gemm_join.cl       adds up the splits, in a launch of its own
//   gemm_tickets.cl    adds them up in the same launch, on NVIDIA's GPUs
//
// `files_of` in layers/gemm.cpp lists the files of each kernel's program, in their order.
//
// Macros, besides those of sums.cl, window.cl and gemm_feed.cl:
//
//   TILE_M, TILE_N, TILE_K  a group's tile, and the depth of a stage
//   ITEM_M, ITEM_N          a block
//   SLICES                  the sets of items that share out the depth of each stage
//   STAGES                  the stages that local memory holds
//   ASYNC                   1 if stages are copied by NVIDIA's cp.async, past the registers
//   X_VECTOR                the elements of x that are copied at once: 4 or 1, or for halves 8
//   COMPACT                 1 if short code matters more than the last few percent of speed
//   LONG_SUMS               see carry.cl
//   SKIPS_PADDING           defined if a weight may be infinite or NaN; see `sum_again`
//   HALF_SUMS               defined if the inner loop is gemm_run_halves.cl
//
// The host sees to it that a row of x, or a pixel's `channels`, is whole vectors, and that w is
// [depth, w_stride] with zeros past `columns`. Where it pads the depth, x and w both have zeros. A
// split has `split_depth` of the depth. If there are several, their sums go to `partial`
// [splits, batches, rows, w_stride], and only the kernel that joins them has the epilogue.

#define PARTIAL_PLACE(split, batch, row, column) \
  ((((split) * batches + (batch)) * rows + (row)) * w_stride + (column))

#ifdef EPILOGUE_STATEMENTS
// Takes four whole sums of a row, of which at least the first is inside the result.
INLINE void finish_sums(Sum4 sums, int batch, int row, int column, PARAMETERS) {
  SUM anchor[4];
  SPREAD(SUM, sums, anchor);
  const int index = batch * y_batch + row * y_stride + column;
  UNROLL for (int i = 0; i < 4; i += WIDTH) {
    if (i == 0 || column + i < columns) {
      finish(anchor + i, index + i, batch * channel_batch + column + i, ARGUMENTS);
    }
  }
}
#endif

// Unrolled, the loops before and after the main one are half of a staged kernel's code, and of the
// time that it takes to build. They gain a few percent only in a long product.
#if COMPACT
#define UNROLL_IF_LONG _Pragma("unroll 1")
#else
#define UNROLL_IF_LONG UNROLL
#endif

// Sums leave in bands of rows. Registers cannot be indexed, so each band moves up to be the first.
#define EACH_BAND(count) UNROLL_IF_LONG for (int band = 0; band < (count); ++band)
#define MOVE_UP(sums, count, step) \
  UNROLL for (int n = 0; n + (step) < (count); ++n) { (sums)[n] = (sums)[n + (step)]; }

#ifdef TILE_M
typedef struct {
  int batch, split, row_tile, row, column;
  // Its stretch of the depth.
  int begin, end;
  // It has no row from here on.
  int end_row;
  // The matrix of x that it reads.
  int matrix;
  // Whether its sums go to the epilogue even though there is a `partial`.
  bool is_whole;
} Tile;

// Groups that run together share rows of x, which is mostly the larger matrix.
INLINE Tile own_tile(PARAMETERS) {
  Tile tile;
  tile.batch = get_group_id(0);
  tile.column = take(&tile.batch, column_tiles) * TILE_N;
  tile.row_tile = take(&tile.batch, row_tiles);
#ifdef FEEDER_ARGUMENTS
  tile.row = tile.row_tile * feeder_fed_rows;
  tile.end_row = min(tile.row + feeder_fed_rows, rows);
#else
  tile.row = tile.row_tile * TILE_M;
  tile.end_row = rows;
#endif
  tile.split = take(&tile.batch, splits);
  tile.begin = tile.split * split_depth;
  tile.end = min(tile.begin + split_depth, depth);
  tile.is_whole = false;
#ifdef FEEDER_ARGUMENTS
  tile.matrix = tile.batch * column_tiles.value + tile.column / TILE_N;
#else
  tile.matrix = tile.batch;
#endif
  return tile;
}

// Rows past the end repeat the last one, which spares a check on every load.
INLINE Place row_at(Tile tile, int row, PARAMETERS) {
  Place place = pixel_at(min(tile.row + row, tile.end_row - 1), ARGUMENTS);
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

#if defined(HALF_SUMS)
#define IS_SUSPECT(sums) !all(isfinite(sums))
#elif defined(SKIPS_PADDING)
#define IS_SUSPECT(sums) any(isnan(sums))
#endif

#ifdef IS_SUSPECT
// The kernels read zeros outside the image, and zero times an infinite weight is NaN. And a short
// sum in halves may overflow where the whole does not. So suspect sums are taken again, slowly, in
// float and over the taps inside the image alone.
INLINE float4 sum_again(Tile tile, int row, int column, PARAMETERS) {
  const Place pixel = row_at(tile, row, ARGUMENTS);
  float4 sums = 0, carried = 0;
#pragma unroll 1
  for (int k = tile.begin; k < tile.end && !all(isnan(sums + carried)); ++k) {
    int offset;
    if (locate(pixel, depth_at(k, ARGUMENTS), &offset, ARGUMENTS)) {
      sums += READ(x, offset) * READ4(w, tile.batch * w_batch + k * w_stride + column);
      CARRY(float4, sums, carried);
    }
  }
  return sums + carried;
}
#endif

// Hands on four sums. `row` is counted from the tile's first, and `column` from the result's.
INLINE void emit_in_tile(Sum4 sums, Tile tile, int row, int column, PARAMETERS) {
#ifdef IS_SUSPECT
  if (IS_SUSPECT(sums)) {
    sums = sum_again(tile, row, column, ARGUMENTS);
  }
#endif
#ifdef partial_TYPE
  if (!tile.is_whole) {
    WRITE4(partial, PARTIAL_PLACE(tile.split, tile.batch, tile.row + row, column), sums);
    return;
  }
#endif
#ifdef EPILOGUE_STATEMENTS
  finish_sums(sums, tile.batch, tile.row + row, column, ARGUMENTS);
#endif
}
#endif

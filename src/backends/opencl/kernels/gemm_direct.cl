// GEMM from registers and the caches alone, for devices with no fast local memory. A work-item has
// ITEM_M x ITEM_N results. See gemm.cl, and gemm_run.cl for the inner loop.

#define ITEMS_N (TILE_N / ITEM_N)

KERNEL(gemm_direct) {
  UNPACK_NUMBERS
  const Tile tile = own_tile(ARGUMENTS);
  const int row = get_local_id(0) / ITEMS_N * ITEM_M;
  const int column = tile.column + get_local_id(0) % ITEMS_N * ITEM_N;
  if (tile.row + row >= rows || column >= columns) {
    return;
  }
  Place pixels[ITEM_M];
  Sum4 sums[ITEM_M][ITEM_N / 4], carried[ITEM_M][ITEM_N / 4];
  UNROLL for (int i = 0; i < ITEM_M; ++i) {
    pixels[i] = row_at(tile, row + i, ARGUMENTS);
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { sums[i][j] = carried[i][j] = 0; }
  }

  for (int k = tile.begin; k < tile.end;) {
    // The channels of one tap lie side by side.
    int run = tile.end - k;
#if SPATIAL > 0
    run = min(run, channels.value - modulo(k, channels));
#endif
#if LONG_SUMS
    run = min(run, CARRY_PERIOD - k % CARRY_PERIOD);
#endif
    const Place tap = depth_at(k, ARGUMENTS);
    int offsets[ITEM_M];
    bool inside[ITEM_M];
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      inside[i] = locate(pixels[i], tap, &offsets[i], ARGUMENTS);
    }
    add_run(sums, offsets, inside, k, run, tile.batch, column, ARGUMENTS);
    k += run;
#if LONG_SUMS
    if (k % CARRY_PERIOD == 0) {
      UNROLL for (int i = 0; i < ITEM_M; ++i) {
        UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { CARRY(float4, sums[i][j], carried[i][j]); }
      }
    }
#endif
  }

  UNROLL for (int i = 0; i < ITEM_M; ++i) {
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
      if (tile.row + row + i < rows && column + 4 * j < columns) {
        emit_in_tile(TOTAL(sums[i][j], carried[i][j]), tile, row + i, column + 4 * j, ARGUMENTS);
      }
    }
  }
}

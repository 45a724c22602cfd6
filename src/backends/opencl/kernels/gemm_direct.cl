// GEMM from registers and the caches alone, for devices with no fast local memory. A work-item has
// ITEM_M x ITEM_N results. See gemm.cl.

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
  Sum4 sums[ITEM_M][ITEM_N / 4];
  UNROLL for (int i = 0; i < ITEM_M; ++i) {
    pixels[i] = row_at(tile, row + i, ARGUMENTS);
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { sums[i][j] = 0; }
  }
  const SUM zero = X_ZERO;
  const int w_start = tile.batch * w_batch + column;

  for (int k = tile.begin; k < tile.end;) {
    // The channels of one tap lie side by side.
#if SPATIAL > 0
    const int run = min(channels.value - modulo(k, channels), tile.end - k);
#else
    const int run = tile.end - k;
#endif
    const Place tap = depth_at(k, ARGUMENTS);
    int offsets[ITEM_M];
    bool inside[ITEM_M];
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      inside[i] = locate(pixels[i], tap, &offsets[i], ARGUMENTS);
    }
    for (int c = 0; c < run; c += 4, k += 4) {
      SUM left[ITEM_M][4];
      UNROLL for (int i = 0; i < ITEM_M; ++i) {
        const Sum4 values = AS_SUM4(READ4(x, offsets[i] + c)) - zero;
        SPREAD(SUM, inside[i] ? values : (Sum4)0, left[i]);
      }
      UNROLL for (int step = 0; step < 4; ++step) {
        UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
          const Sum4 right = AS_SUM4(READ4(w, w_start + (k + step) * w_stride + 4 * j));
          UNROLL for (int i = 0; i < ITEM_M; ++i) {
            sums[i][j] = MULTIPLY_ADD((Sum4)left[i][step], right, sums[i][j]);
          }
        }
      }
    }
  }

  UNROLL for (int i = 0; i < ITEM_M; ++i) {
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
      if (tile.row + row + i < rows && column + 4 * j < columns) {
        emit(sums[i][j], tile.batch, tile.split, tile.row + row + i, column + 4 * j, ARGUMENTS);
      }
    }
  }
}

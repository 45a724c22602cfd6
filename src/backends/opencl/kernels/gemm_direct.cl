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
  Sum4 sums[ITEM_M][ITEM_N / 4], carried[ITEM_M][ITEM_N / 4];
  UNROLL for (int i = 0; i < ITEM_M; ++i) {
    pixels[i] = row_at(tile, row + i, ARGUMENTS);
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { sums[i][j] = carried[i][j] = 0; }
  }
  const SUM zero = X_ZERO;
  const int w_start = tile.batch * w_batch + column;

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
    for (int c = 0; c < run; c += 4, k += 4) {
      SUM left[ITEM_M][4];
      UNROLL for (int i = 0; i < ITEM_M; ++i) {
        const Sum4 values = AS_SUM4(READ4(x, offsets[i] + c)) - zero;
        SPREAD(SUM, inside[i] ? values : (Sum4)0, left[i]);
      }
      UNROLL for (int lane = 0; lane < 4; ++lane) {
        UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
          const Sum4 right = AS_SUM4(READ4(w, w_start + (k + lane) * w_stride + 4 * j));
          UNROLL for (int i = 0; i < ITEM_M; ++i) {
            sums[i][j] = MULTIPLY_ADD((Sum4)left[i][lane], right, sums[i][j]);
          }
        }
      }
    }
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

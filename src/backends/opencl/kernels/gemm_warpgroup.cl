// GEMM of halves on Hopper's tensor cores, summed in float. A warp-group has ITEM_M rows of the
// tile, a multiple of 64, and all its columns. It has no slices, long sums or feeder. See gemm.cl.

#define BANDS (ITEM_M / 64)
#define OWN_LANE ((uint)get_local_id(0) % 32)
#define OWN_WARP ((uint)get_local_id(0) / 32)
#define OWN_ROW ((uint)get_local_id(0) / WARPGROUP * ITEM_M)

INLINE void start_multiplying(const local ushort* stage, float sums[BANDS][TILE_N / 2]) {
  const ulong left = describe_panels(stage + OWN_ROW * PANEL, TILE_M);
  const ulong right = describe_panels(stage + W_PLACE(0, 0), TILE_K);
  BEGIN_PRODUCTS();
  UNROLL for (int k = 0; k < TILE_K; k += 16) {
    UNROLL for (int band = 0; band < BANDS; ++band) {
      START_PRODUCT(TILE_N, sums[band], PART_OF(left, TILE_M, 64 * band, k),
                    PART_OF(right, TILE_K, k, 0), 1, 1);
    }
  }
  END_PRODUCTS();
}

// The sums leave through local memory, as in gemm_exit.cl. But with no slices to add up, each warp
// does its own 16 rows and waits for no other. The padding keeps its stores in different banks.
#define EXIT_STRIDE (TILE_N + 8)
#define EXIT_SIZE (GROUP / 2 * EXIT_STRIDE)
#define EXIT_VECTORS (W_SPAN / 4)
#define EXIT_ROWS_AT_ONCE (32 / EXIT_VECTORS)
#define EXIT_ROUNDS (COMPACT ? 4 : 1)
#define WARP_BARRIER() __asm__ volatile("bar.warp.sync -1;" ::: "memory")

INLINE void emit_rows(const float* sums, local float* room, int first_row, Tile tile, PARAMETERS) {
  local float* own = room + OWN_LANE / 4 * EXIT_STRIDE + OWN_LANE % 4 * 2;
  WARP_BARRIER();
  UNROLL for (int j = 0; j < TILE_N / 8; ++j) {
    *(local float2*)(own + j * 8) = (float2)(sums[4 * j], sums[4 * j + 1]);
    *(local float2*)(own + j * 8 + 8 * EXIT_STRIDE) = (float2)(sums[4 * j + 2], sums[4 * j + 3]);
  }
  WARP_BARRIER();

#define EMIT_ROW(row)                                                                    \
  emit_in_tile(*(local float4*)(room + (row) * EXIT_STRIDE + column), tile, first_row + (row), \
               tile.column + column, ARGUMENTS)
  const int present = min(rows - tile.row - first_row, 16);
  const int own_row = OWN_LANE / EXIT_VECTORS;
#pragma unroll 1
  for (int column = OWN_LANE % EXIT_VECTORS * 4; column < min(TILE_N, columns - tile.column);
       column += W_SPAN) {
    // With no branch between them, the loads of the epilogues overlap.
    if (!COMPACT && present == 16) {
      UNROLL for (int row = 0; row < 16; row += EXIT_ROWS_AT_ONCE) { EMIT_ROW(own_row + row); }
    } else {
#pragma unroll 1
      for (int top = own_row; top < present; top += EXIT_ROUNDS * EXIT_ROWS_AT_ONCE) {
        UNROLL for (int step = 0; step < EXIT_ROUNDS; ++step) {
          // Past the end, a work-item does its first row again.
          const int row = top + step * EXIT_ROWS_AT_ONCE;
          EMIT_ROW(row < present ? row : top);
        }
      }
    }
  }
}

KERNEL(gemm_warpgroup) {
  UNPACK_NUMBERS
  WARPGROUP_ROOM(MOST(STAGES * STAGE_SIZE * sizeof(Staged), EXIT_SIZE * sizeof(float)));
  const Tile tile = own_tile(ARGUMENTS);
  float sums[BANDS][TILE_N / 2] = {{0}};
  Ring ring;
  start_ring(room, &ring, tile, ARGUMENTS);
#pragma unroll 1
  for (int k = tile.begin; k < tile.end; k += TILE_K) {
    start_multiplying(await_stage(room, &ring), sums);
    fill_stage(room, &ring, k + LOOKAHEAD * TILE_K, tile, ARGUMENTS);
    AWAIT_PRODUCTS(IN_FLIGHT);
  }
  AWAIT_PRODUCTS(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int band = 0; band < BANDS; ++band) { PIN_SUMS(TILE_N, sums[band]); }
  EACH_BAND(BANDS) {
    emit_rows(sums[0], (local float*)room + OWN_WARP * 16 * EXIT_STRIDE,
              OWN_ROW + 64 * band + OWN_WARP % 4 * 16, tile, ARGUMENTS);
    MOVE_UP((float*)sums, BANDS * TILE_N / 2, TILE_N / 2);
  }
  join_if_last((local uint*)room, tile, ARGUMENTS);
}

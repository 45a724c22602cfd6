// GEMM of halves on NVIDIA's tensor cores, summed in float. A warp has ITEM_M x ITEM_N results, and
// SLICES sets of warps share out the depth of each stage. See gemm.cl.

#define WARPS_M (TILE_M / ITEM_M)
#define WARPS_N (TILE_N / ITEM_N)
#define OWN_LANE ((uint)get_local_id(0) % 32)
#define OWN_COLUMN ((uint)get_local_id(0) / 32 % WARPS_N * ITEM_N)
#define OWN_ROW ((uint)get_local_id(0) / (32 * WARPS_N) % WARPS_M)
#define OWN_SLICE (SLICES == 1 ? 0 : (uint)get_local_id(0) / (32 * WARPS_N * WARPS_M))

INLINE void multiply_stage(const local ushort* stage, float sums[ITEM_M / 16][ITEM_N / 8][4]) {
  UNROLL for (int first = 0; first < TILE_K; first += 16 * SLICES) {
    const uint k = first + OWN_SLICE * 16;
    // Rows 16 apart are shuffled alike.
    const local ushort* own_x =
        stage + X_PLACE(OWN_ROW * ITEM_M + OWN_LANE % 16, k + OWN_LANE / 16 * 8);
    uint4 left[ITEM_M / 16];
    UNROLL for (int i = 0; i < ITEM_M / 16; ++i) { left[i] = load_matrix(own_x + i * 16 * TILE_K); }
    uint4 right[ITEM_N / 16];
    UNROLL for (int j = 0; j < ITEM_N / 16; ++j) {
      right[j] = load_matrix_transposed(
          stage + k * TILE_N + W_PLACE(OWN_LANE % 16, OWN_COLUMN + j * 16 + OWN_LANE / 16 * 8));
    }
    UNROLL for (int j = 0; j < ITEM_N / 16; ++j) {
      UNROLL for (int i = 0; i < ITEM_M / 16; ++i) {
        multiply_matrices(left[i], right[j].lo, sums[i][2 * j]);
        multiply_matrices(left[i], right[j].hi, sums[i][2 * j + 1]);
      }
    }
  }
}

#define EACH_SUM(statement)                                     \
  UNROLL for (int i = 0; i < ITEM_M / 16; ++i) {                \
    UNROLL for (int j = 0; j < ITEM_N / 8; ++j) {               \
      UNROLL for (int lane = 0; lane < 4; ++lane) { statement; } \
    }                                                           \
  }

KERNEL(gemm_tensor) {
  UNPACK_NUMBERS
  local float4 room[MOST(STAGES * STAGE_SIZE / 2, EXIT_SIZE) / 4] __attribute__((aligned(128)));
  const Tile tile = own_tile(ARGUMENTS);
  feed_tile((local float*)room, tile, ARGUMENTS);
  float sums[ITEM_M / 16][ITEM_N / 8][4] = {{{0}}};
  float carried[ITEM_M / 16][ITEM_N / 8][4] = {{{0}}};
  Ring ring;
  start_ring((local Staged*)room, &ring, tile, ARGUMENTS);
#pragma unroll 1
  for (int k = tile.begin; k < tile.end; k += TILE_K) {
    const local Staged* stage = await_stage((local Staged*)room, &ring);
    fill_stage((local Staged*)room, &ring, k + LOOKAHEAD * TILE_K, tile, ARGUMENTS);
    multiply_stage(stage, sums);
    if (is_time_to_carry(k)) {
      EACH_SUM(CARRY(float, sums[i][j][lane], carried[i][j][lane]))
    }
  }
  EACH_SUM(sums[i][j][lane] = TOTAL(sums[i][j][lane], carried[i][j][lane]))

  local float* own_exit = (local float*)room + OWN_COLUMN + OWN_LANE % 4 * 2 +
                          (OWN_SLICE * EXIT_ROWS + OWN_ROW * 16 + OWN_LANE / 4) * EXIT_STRIDE;
  EACH_BAND(ITEM_M / 16) {
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int j = 0; j < ITEM_N / 8; ++j) {
      *(local float2*)(own_exit + j * 8) = (float2)(sums[0][j][0], sums[0][j][1]);
      *(local float2*)(own_exit + j * 8 + 8 * EXIT_STRIDE) = (float2)(sums[0][j][2], sums[0][j][3]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    emit_band(room, band, tile, ARGUMENTS);
    MOVE_UP((float*)sums, ITEM_M / 16 * ITEM_N / 2, ITEM_N / 2);
  }
  join_if_last((local uint*)room, tile, ARGUMENTS);
}

// GEMM through local memory. A work-item has ITEM_M x ITEM_N results, spread over the tile. SLICES
// sets of items share out the depth of each stage, which lets small tiles have large groups.
// See gemm.cl.

#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)

// Each pair of items has one column, and each second item the same row. NVIDIA's local memory then
// serves a warp's 16-byte loads in two cycles, not four.
#define OWN_SLICE ((uint)get_local_id(0) / (ITEMS_M * ITEMS_N))
#define OWN_ROW \
  ((uint)get_local_id(0) % (ITEMS_M * ITEMS_N) / (2 * ITEMS_N) * 2 + (uint)get_local_id(0) % 2)
#define OWN_COLUMN ((uint)get_local_id(0) / 2 % ITEMS_N * 4)

#if TURNED
// Each band of a work-item's rows is one vector.
#define ROW_IN_BAND(i) (OWN_ROW * 4 + (i))

INLINE void load_operands(const local SUM* stage, int step, SUM* left, SUM* right) {
  const int first = SLICES == 1 ? 0 : OWN_SLICE;
  const local SUM* own_x = stage + X_PLACE(ROW_IN_BAND(0), first);
  const local SUM* own_w = stage + W_PLACE(first, OWN_COLUMN);
  UNROLL for (int i = 0; i < ITEM_M; i += 4) {
    SPREAD(SUM, *(const local Sum4*)(own_x + X_PLACE(i * ITEMS_M, step * SLICES)), left + i);
  }
  UNROLL for (int j = 0; j < ITEM_N; j += 4) {
    SPREAD(SUM, *(const local Sum4*)(own_w + step * SLICES * TILE_N + j * ITEMS_N), right + j);
  }
}

// The operands are loaded a step ahead. The rows go back and forth, so that each multiplication
// has an operand of the one before, which NVIDIA's GPUs need not read again.
INLINE void multiply_stage(const local SUM* stage, Sum4 sums[ITEM_M][ITEM_N / 4]) {
  SUM left[2][ITEM_M], right[2][ITEM_N];
  load_operands(stage, 0, left[0], right[0]);
  UNROLL for (int step = 0; step < TILE_K / SLICES; ++step) {
    if (step + 1 < TILE_K / SLICES) {
      load_operands(stage, step + 1, left[(step + 1) % 2], right[(step + 1) % 2]);
    }
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      SUM* row = (SUM*)sums[i];
      UNROLL for (int n = 0; n < ITEM_N; ++n) {
        const int j = i % 2 ? ITEM_N - 1 - n : n;
        row[j] = MULTIPLY_ADD(left[step % 2][i], right[step % 2][j], row[j]);
      }
    }
  }
}
#else
#define ROW_IN_BAND(i) (OWN_ROW + (i) * ITEMS_M)

INLINE void multiply_stage(const local SUM* stage, Sum4 sums[ITEM_M][ITEM_N / 4]) {
  const int first = SLICES == 1 ? 0 : OWN_SLICE * 4;
  const local SUM* own_x = stage + X_PLACE(OWN_ROW, first);
  const local SUM* own_w = stage + W_PLACE(first, OWN_COLUMN);
  UNROLL for (int k = 0; k < TILE_K; k += 4 * SLICES) {
    SUM left[ITEM_M][4];
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      SPREAD(SUM, *(const local Sum4*)(own_x + X_PLACE(i * ITEMS_M, k)), left[i]);
    }
    UNROLL for (int lane = 0; lane < 4; ++lane) {
      UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
        const Sum4 right = *(const local Sum4*)(own_w + (k + lane) * TILE_N + j * ITEMS_N * 4);
        UNROLL for (int i = 0; i < ITEM_M; ++i) {
          sums[i][j] = MULTIPLY_ADD((Sum4)left[i][lane], right, sums[i][j]);
        }
      }
    }
  }
}
#endif

KERNEL(gemm_tiled) {
  UNPACK_NUMBERS
  local Sum4 room[MOST(STAGES * STAGE_SIZE, EXIT_SIZE) / 4] __attribute__((aligned(128)));
  const Tile tile = own_tile(ARGUMENTS);
  feed_tile((local float*)room, tile, ARGUMENTS);
  Sum4 sums[ITEM_M][ITEM_N / 4], carried[ITEM_M][ITEM_N / 4];
  UNROLL for (int i = 0; i < ITEM_M; ++i) {
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { sums[i][j] = carried[i][j] = 0; }
  }
  Ring ring;
  start_ring((local Staged*)room, &ring, tile, ARGUMENTS);
#pragma unroll 1
  for (int k = tile.begin; k < tile.end; k += TILE_K) {
    const local Staged* stage = await_stage((local Staged*)room, &ring);
    fill_stage((local Staged*)room, &ring, k + LOOKAHEAD * TILE_K, tile, ARGUMENTS);
    multiply_stage(stage, sums);
#if LONG_SUMS
    if (is_time_to_carry(k)) {
      UNROLL for (int i = 0; i < ITEM_M; ++i) {
        UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { CARRY(float4, sums[i][j], carried[i][j]); }
      }
    }
#endif
  }

  local Sum4* own_exit =
      room + ((OWN_SLICE * EXIT_ROWS + ROW_IN_BAND(0)) * EXIT_STRIDE + OWN_COLUMN) / 4;
  // With EACH_BAND, the turned tiles were up to 15% slower on an H200.
  UNROLL for (int band = 0; band < ITEM_M / BAND; ++band) {
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int i = 0; i < BAND; ++i) {
      UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
        own_exit[i * (TURNED ? 1 : ITEMS_M) * EXIT_STRIDE / 4 + j * ITEMS_N] =
            EXIT_ORDER(TOTAL(sums[band * BAND + i][j], carried[band * BAND + i][j]));
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    emit_band(room, band, tile, ARGUMENTS);
  }
  join_if_last((local uint*)room, tile, ARGUMENTS);
}

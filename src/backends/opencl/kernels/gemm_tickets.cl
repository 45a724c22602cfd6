// Joins the splits of a tile without a second launch; see gemm.cl for the overview.
//
// Each group writes its partial sums and then takes a ticket. The one that gets the last knows that
// the others are done, and adds all up in a fixed order. No group waits for another, so it does not
// matter which run together. `tickets` has a counter for each tile, which goes round to zero again.
//
// OpenCL 1.2 has no way to order two groups' accesses, so this is for INLINE_PTX alone. Without the
// tensor `tickets`, or with one split, join_if_last does nothing.

#define JOIN_VECTORS (TILE_N / 4)
#define JOIN_ROUNDS CEIL_DIV(TILE_M * JOIN_VECTORS, GROUP)

INLINE void join_if_last(local uint* room, Tile tile, PARAMETERS) {
#ifdef tickets_TYPE
  if (splits.value == 1) {
    return;
  }
  const int id = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (id == 0) {
    const int counter = (tile.batch * row_tiles.value + tile.row / TILE_M) * column_tiles.value +
                        tile.column / TILE_N;
    __asm__ volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(*room) : "l"(ADDRESS(tickets, counter)), "r"(splits.value - 1)
                     : "memory");
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (*room != splits.value - 1) {
    return;
  }

#define JOIN_ROW(i) (tile.row + (int)((uint)(id + (i) * GROUP) / JOIN_VECTORS))
#define JOIN_COLUMN(i) (tile.column + (int)((uint)(id + (i) * GROUP) % JOIN_VECTORS) * 4)
  const int end = min(tile.row + TILE_M, rows);
  Sum4 sums[JOIN_ROUNDS];
  UNROLL for (int i = 0; i < JOIN_ROUNDS; ++i) { sums[i] = 0; }
#pragma unroll 2
  for (int split = 0; split < splits.value; ++split) {
    UNROLL for (int i = 0; i < JOIN_ROUNDS; ++i) {
      if (JOIN_ROW(i) < end && JOIN_COLUMN(i) < columns) {
        sums[i] += READ4(partial, PARTIAL_PLACE(split, tile.batch, JOIN_ROW(i), JOIN_COLUMN(i)));
      }
    }
  }
  UNROLL for (int i = 0; i < JOIN_ROUNDS; ++i) {
    if (JOIN_ROW(i) < end && JOIN_COLUMN(i) < columns) {
      finish_sums(sums[i], tile.batch, JOIN_ROW(i), JOIN_COLUMN(i), ARGUMENTS);
    }
  }
#endif
}

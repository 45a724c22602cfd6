// The ring of stages that brings x and w to local memory; see gemm.cl for the overview.
//
// Loads take hundreds of cycles, so they run LOOKAHEAD stages ahead of the arithmetic:
//
//   start_ring(room, &ring, ...);               fills stages 0 to LOOKAHEAD - 1
//   for each stage s:
//     stage = await_stage(room, &ring);         all items have s, and are done with the one before
//     fill_stage(room, &ring, k, ...);          starts on s + LOOKAHEAD, in a place that is free
//     multiply from the stage
//
// All items copy. Neighbours take neighbouring vectors of a row, so that their loads join up, and
// the group goes down the rows in as many rounds as it needs. Outside the matrices they write
// zeros.
//
// A kernel's layout file, gemm_*_layout.cl, comes first, and says how a stage is kept:
//
//   Staged              the type of its elements
//   STAGE_SIZE          their number
//   X_PLACE(row, k)     where an element of x lies in it; `row` and `k` count from the stage's
//                       first
//   W_PLACE(k, column)  the same for w
//   W_VECTOR            the elements of w that are copied at once, which are 16 bytes if ASYNC
//   W_SPAN              the columns of w that the group copies side by side
//   LOOKAHEAD           below STAGES
//   PUBLISH_STAGE()     what a work-item must do between its copies and the barrier

// Single elements are copied by eight neighbours, which is one sector of memory, and each goes on
// along its row. The depth, or a pixel's `channels`, is then whole stages.
#define X_VECTORS (X_VECTOR == 1 ? 8 : TILE_K / X_VECTOR)
#define IS_WITHIN(k, tile) (X_VECTOR == 1 || (k) < (tile).end)
#define X_ROWS_AT_ONCE (GROUP / X_VECTORS)
#define X_ROUNDS CEIL_DIV(TILE_M, X_ROWS_AT_ONCE)
#define W_VECTORS (W_SPAN / W_VECTOR)
#define W_ROWS_AT_ONCE (GROUP / W_VECTORS)
#define W_ROUNDS CEIL_DIV(TILE_K, W_ROWS_AT_ONCE)

INLINE void copy_x(local Staged* to, int offset, bool wanted, PARAMETERS) {
#if X_VECTOR == 1
  UNROLL for (int k = 0; k < TILE_K; k += X_VECTORS) {
#if ASYNC
    COPY_ASYNC("ca", 4, to + X_PLACE(0, k), ADDRESS(x, offset) + k, wanted);
#else
    to[X_PLACE(0, k)] = wanted ? READ(x, offset + k) : 0;
#endif
  }
#elif !ASYNC
  *(local Sum4*)to = wanted ? AS_SUM4(READ4(x, offset)) - X_ZERO : (Sum4)0;
#elif X_VECTOR < W_VECTOR
  COPY_ASYNC("ca", 8, to, ADDRESS(x, offset), wanted);
#elif SPATIAL > 0
  // The next tap reads the same pixels again, so they go through the first-level cache.
  COPY_ASYNC("ca", 16, to, ADDRESS(x, offset), wanted);
#else
  COPY_ASYNC("cg", 16, to, ADDRESS(x, offset), wanted);
#endif
}

INLINE void copy_w(local Staged* to, int offset, bool wanted, PARAMETERS) {
#if ASYNC
  COPY_ASYNC("cg", 16, to, ADDRESS(w, offset), wanted);
#else
  *(local Sum4*)to = wanted ? AS_SUM4(READ4(w, offset)) : (Sum4)0;
#endif
}

typedef struct {
  // The rows of x that this work-item copies.
  Place pixels[X_ROUNDS];
  // Where in the room the next stage to be multiplied lies, and the next to be filled.
  int full, empty;
} Ring;

// Gives a place in the ring, and moves it on.
INLINE int advance(int* place) {
  const int old = *place;
  *place = old == (STAGES - 1) * STAGE_SIZE ? 0 : old + STAGE_SIZE;
  return old;
}

// Starts to fill the next stage, with the depth from k on.
INLINE void fill_stage(local Staged* room, Ring* ring, int k, Tile tile, PARAMETERS) {
  local Staged* stage = room + advance(&ring->empty);
  if (k < tile.end) {
    const uint id = get_local_id(0);
    const int x_k = id % X_VECTORS * X_VECTOR;
    const Place tap = depth_at(k + x_k, ARGUMENTS);
    UNROLL for (int i = 0; i < X_ROUNDS; ++i) {
      const uint row = id / X_VECTORS + i * X_ROWS_AT_ONCE;
      if (TILE_M % X_ROWS_AT_ONCE == 0 || row < TILE_M) {
        int offset;
        const bool inside = locate(ring->pixels[i], tap, &offset, ARGUMENTS);
        copy_x(stage + X_PLACE(row, x_k), offset, inside && IS_WITHIN(k + x_k, tile), ARGUMENTS);
      }
    }
    UNROLL for (int i = 0; i < TILE_N / W_SPAN * W_ROUNDS; ++i) {
      const int column = id % W_VECTORS * W_VECTOR + i / W_ROUNDS * W_SPAN;
      const uint row = id / W_VECTORS + i % W_ROUNDS * W_ROWS_AT_ONCE;
      if (TILE_K % W_ROWS_AT_ONCE == 0 || row < TILE_K) {
        const int w_k = k + row;
        copy_w(stage + W_PLACE(row, column),
               tile.batch * w_batch + w_k * w_stride + tile.column + column,
               IS_WITHIN(w_k, tile) && tile.column + column < w_stride, ARGUMENTS);
      }
    }
  }
  END_BATCH();
}

// All work-items share out the cache lines of the next product's weights; see prefetch.hpp.
INLINE void prefetch_next_weights(PARAMETERS) {
#ifdef next_weights_TYPE
#define LINE_BYTES 128
#pragma unroll 1
  for (uint line = get_global_id(0); line < next_bytes / LINE_BYTES; line += get_global_size(0)) {
    __asm__ volatile("prefetch.global.L2 [%0];" :: "l"(ADDRESS(next_weights, line * LINE_BYTES)));
  }
#endif
}

INLINE void start_ring(local Staged* room, Ring* ring, Tile tile, PARAMETERS) {
  UNROLL for (int i = 0; i < X_ROUNDS; ++i) {
    const int row = (uint)get_local_id(0) / X_VECTORS + i * X_ROWS_AT_ONCE;
    ring->pixels[i] = row_at(tile, row, ARGUMENTS);
  }
  ring->full = ring->empty = 0;
  UNROLL_IF_LONG for (int s = 0; s < LOOKAHEAD; ++s) {
    fill_stage(room, ring, tile.begin + s * TILE_K, tile, ARGUMENTS);
  }
  prefetch_next_weights(ARGUMENTS);
  share_x(tile, ARGUMENTS);
}

INLINE const local Staged* await_stage(const local Staged* room, Ring* ring) {
  AWAIT_BATCHES(LOOKAHEAD - 1);
  PUBLISH_STAGE();
  barrier(CLK_LOCAL_MEM_FENCE);
  return room + advance(&ring->full);
}

// Whether long sums are to be carried after the stage that starts at k; see carry.cl.
INLINE bool is_time_to_carry(int k) {
  return LONG_SUMS && (uint)k / TILE_K % (CARRY_PERIOD / TILE_K) == 0;
}

// Brings TILE_K of the depth at a time into local memory, STAGES - 1 steps ahead of the arithmetic.
//
// A stage holds elements of the type Staged, laid out by X_PLACE and W_PLACE. They are copied
// X_VECTOR and W_VECTOR at a time; with ASYNC, by NVIDIA's cp.async, past the registers.

#define X_VECTORS (TILE_K / X_VECTOR)
#define X_ROWS_AT_ONCE (GROUP / X_VECTORS)
#define X_PASSES CEIL_DIV(TILE_M, X_ROWS_AT_ONCE)
#define W_VECTORS (TILE_N / W_VECTOR)
#define W_ROWS_AT_ONCE (GROUP / W_VECTORS)
#define W_PASSES CEIL_DIV(TILE_K, W_ROWS_AT_ONCE)

#if ASYNC
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
// With a source size of 0, it writes zeros and reads nothing.
#define COPY_ASYNC(cache, bytes, to, from, wanted)                                      \
  __asm__ volatile("cp.async." cache ".shared.global [%0], [%1], " #bytes ", %2;"       \
                   :: "r"(LOCAL_ADDRESS(to)), "l"(from), "r"((wanted) ? bytes : 0) : "memory")
#define COMMIT_COPIES() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(left) __asm__ volatile("cp.async.wait_group %0;" :: "n"(left) : "memory")
#else
#define COMMIT_COPIES()
#define AWAIT_COPIES(left)
#endif

INLINE void copy_x(local Staged* to, int offset, bool wanted, PARAMETERS) {
#if !ASYNC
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

// The rows of x that this work-item copies.
INLINE void find_rows(Place* pixels, Tile tile, PARAMETERS) {
  UNROLL for (int pass = 0; pass < X_PASSES; ++pass) {
    const int row = (uint)get_local_id(0) / X_VECTORS + pass * X_ROWS_AT_ONCE;
    pixels[pass] = row_at(tile, row, ARGUMENTS);
  }
}

// Starts to fill a stage with the depth from k on.
INLINE void fill_stage(local Staged* stage, int k, const Place* pixels, Tile tile, PARAMETERS) {
  if (k < tile.end) {
    const uint id = get_local_id(0);
    const int x_k = id % X_VECTORS * X_VECTOR;
    const Place tap = depth_at(k + x_k, ARGUMENTS);
    UNROLL for (int pass = 0; pass < X_PASSES; ++pass) {
      const uint row = id / X_VECTORS + pass * X_ROWS_AT_ONCE;
      if (TILE_M % X_ROWS_AT_ONCE == 0 || row < TILE_M) {
        int offset;
        const bool inside = locate(pixels[pass], tap, &offset, ARGUMENTS);
        copy_x(stage + X_PLACE(row, x_k), offset, inside && k + x_k < tile.end, ARGUMENTS);
      }
    }
    const int column = id % W_VECTORS * W_VECTOR;
    UNROLL for (int pass = 0; pass < W_PASSES; ++pass) {
      const uint row = id / W_VECTORS + pass * W_ROWS_AT_ONCE;
      if (TILE_K % W_ROWS_AT_ONCE == 0 || row < TILE_K) {
        const int w_k = k + row;
        copy_w(stage + W_PLACE(row, column),
               tile.batch * w_batch + w_k * w_stride + tile.column + column,
               w_k < tile.end && tile.column + column < w_stride, ARGUMENTS);
      }
    }
  }
  COMMIT_COPIES();
}

// Calls multiply(stage, sums) for each step along the tile's depth.
#define FOR_EACH_STAGE(stages, tile, multiply, sums)                                          \
  do {                                                                                        \
    Place pixels[X_PASSES];                                                                   \
    find_rows(pixels, tile, ARGUMENTS);                                                       \
    UNROLL for (int s = 0; s < STAGES - 1; ++s) {                                             \
      fill_stage(stages + s * STAGE_SIZE, tile.begin + s * TILE_K, pixels, tile, ARGUMENTS);  \
    }                                                                                         \
    int full = 0;                                                                             \
    int spent = (STAGES - 1) * STAGE_SIZE;                                                    \
    _Pragma("unroll 1") for (int k = tile.begin; k < tile.end; k += TILE_K) {                 \
      AWAIT_COPIES(STAGES - 2);                                                               \
      barrier(CLK_LOCAL_MEM_FENCE);                                                           \
      fill_stage(stages + spent, k + (STAGES - 1) * TILE_K, pixels, tile, ARGUMENTS);         \
      multiply(stages + full, sums);                                                          \
      spent = full;                                                                           \
      full = full == (STAGES - 1) * STAGE_SIZE ? 0 : full + STAGE_SIZE;                       \
    }                                                                                         \
  } while (0)

// The sums leave through local memory too, EXIT_ROWS rows of each slice at a time. That adds the
// slices up, and gives the epilogue whole rows. TILE_ROW says which row of the tile one of those is.
#define EXIT_VECTORS (TILE_N / 4)
#define EXIT_ROWS_AT_ONCE (GROUP / EXIT_VECTORS)
#define EXIT_SIZE (SLICES * EXIT_ROWS * EXIT_STRIDE)

INLINE void emit_row(const local Sum4* sums, int band, uint row, Tile tile, PARAMETERS) {
  const uint column = (uint)get_local_id(0) % EXIT_VECTORS * 4;
  Sum4 total = sums[(row * EXIT_STRIDE + column) / 4];
  UNROLL for (int slice = 1; slice < SLICES; ++slice) {
    total += sums[((slice * EXIT_ROWS + row) * EXIT_STRIDE + column) / 4];
  }
  emit(total, tile.batch, tile.split, tile.row + TILE_ROW(band, row), tile.column + column,
       ARGUMENTS);
}

INLINE void emit_band(const local Sum4* sums, int band, Tile tile, PARAMETERS) {
  const uint first = (uint)get_local_id(0) / EXIT_VECTORS;
  if (tile.column + (uint)get_local_id(0) % EXIT_VECTORS * 4 >= columns) {
    return;
  }
  if (EXIT_ROWS > EXIT_ROWS_AT_ONCE && tile.row + TILE_M <= rows) {
    // With no branch between them, the loads of the epilogues overlap.
    UNROLL for (int i = 0; i < EXIT_ROWS / EXIT_ROWS_AT_ONCE; ++i) {
      emit_row(sums, band, first + i * EXIT_ROWS_AT_ONCE, tile, ARGUMENTS);
    }
  } else {
#pragma unroll 1
    for (uint row = first; row < EXIT_ROWS && tile.row + TILE_ROW(band, row) < rows;
         row += EXIT_ROWS_AT_ONCE) {
      emit_row(sums, band, row, tile, ARGUMENTS);
    }
  }
}

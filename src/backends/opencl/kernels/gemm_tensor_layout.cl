// What gemm_stages.cl and gemm_exit.cl need to know of gemm_tensor.cl.

// The bits of a half.
typedef ushort Staged;

#define LOOKAHEAD (STAGES - 1)
#define W_VECTOR 8
#define X_PLACE(row, k) SHUFFLED((uint)(row), (uint)(k), TILE_K)
#define W_PLACE(k, column) (TILE_M * TILE_K + SHUFFLED((uint)(k), (uint)(column), TILE_N))
#define W_SPAN TILE_N
#define PUBLISH_STAGE()
#define STAGE_SIZE ((TILE_M + TILE_N) * TILE_K)

// A band is 16 rows of each warp. The padding keeps a warp's stores in different banks.
#define EXIT_ROWS (TILE_M / ITEM_M * 16)
#define EXIT_STRIDE (TILE_N + 8)
#define TILE_ROW(band, row) ((row) / 16 * ITEM_M + (band) * 16 + (row) % 16)

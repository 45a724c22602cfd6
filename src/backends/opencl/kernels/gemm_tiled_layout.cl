// What gemm_stages.cl and gemm_exit.cl need to know of gemm_tiled.cl.

typedef SUM Staged;

#define LOOKAHEAD (STAGES - 1)
#define W_VECTOR 4
// The padding puts neighbouring rows of x in different banks.
#define X_PLACE(row, k) ((row) * (TILE_K + 4) + (k))
#define W_PLACE(k, column) (X_PLACE(TILE_M, 0) + (k) * TILE_N + (column))
#define W_SPAN TILE_N
#define PUBLISH_STAGE()
#define STAGE_SIZE W_PLACE(TILE_K, 0)

// A band is up to four rows of each work-item.
#define BAND (ITEM_M < 4 ? ITEM_M : 4)
#define EXIT_ROWS (TILE_M / ITEM_M * BAND)
#define EXIT_STRIDE TILE_N
#define TILE_ROW(band, row) ((band) * EXIT_ROWS + (row))

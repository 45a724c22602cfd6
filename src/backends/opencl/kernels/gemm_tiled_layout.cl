// What gemm_stages.cl and gemm_exit.cl need to know of gemm_tiled.cl.

typedef SUM Staged;

#define LOOKAHEAD (STAGES - 1)
#define W_VECTOR 4
// Where x is copied by single elements, it is turned: a work-item then loads four rows at one k,
// and not four k of one row, and needs a quarter of the registers for them. The padding puts what
// neighbours copy in different banks.
#define TURNED (X_VECTOR == 1)
#if TURNED
#define X_PLACE(row, k) ((k) * (TILE_M + 4) + (row))
#define X_SIZE X_PLACE(0, TILE_K)
#else
#define X_PLACE(row, k) ((row) * (TILE_K + 4) + (k))
#define X_SIZE X_PLACE(TILE_M, 0)
#endif
#define W_PLACE(k, column) (X_SIZE + (k) * TILE_N + (column))
#define W_SPAN TILE_N
#define PUBLISH_STAGE()
#define STAGE_SIZE W_PLACE(TILE_K, 0)

// A band is up to four rows of each work-item.
#define BAND (ITEM_M < 4 ? ITEM_M : 4)
#define EXIT_ROWS (TILE_M / ITEM_M * BAND)
#define EXIT_STRIDE (TILE_N + 4)
// A vector takes consecutive registers, which lie in two banks by turns. Swapping the neighbours
// on the way out lets each sum lie in the other bank than the weight that it meets.
#define EXIT_ORDER(sums) (sums).yxwz
#define TILE_ROW(band, row) ((band) * EXIT_ROWS + (row))

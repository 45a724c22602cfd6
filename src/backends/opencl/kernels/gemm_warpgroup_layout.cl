// What gemm_stages.cl needs to know of gemm_warpgroup.cl. x and w are both panels.

// The bits of a half.
typedef ushort Staged;

// With enough stages, one can stay with the tensor cores while the next is handed to them.
#define IN_FLIGHT (STAGES >= 4)
#define LOOKAHEAD (STAGES - 1 - IN_FLIGHT)
#define W_VECTOR 8
#define W_SPAN (TILE_N < PANEL ? TILE_N : PANEL)
#define X_PLACE(row, k) PANEL_PLACE(TILE_M, row, k)
#define W_PLACE(k, column) (PANELS_SIZE(TILE_M, TILE_K) + PANEL_PLACE(TILE_K, k, column))
#define STAGE_SIZE (PANELS_SIZE(TILE_M, TILE_K) + PANELS_SIZE(TILE_K, TILE_N))
#define PUBLISH_STAGE() SHOW_TENSOR_CORES()

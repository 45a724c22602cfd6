// The inner loop of gemm_direct.cl, in the type of the sums. gemm_run_halves.cl and
// gemm_run_bytes.cl take its place on devices that are faster at those.

// Adds `run` terms, from depth k on. They lie side by side in each row of x, from its offset,
// unless that row is outside the image.
INLINE void add_run(Sum4 sums[ITEM_M][ITEM_N / 4], const int* offsets, const bool* inside, int k,
                    int run, int batch, int column, PARAMETERS) {
  const SUM zero = X_ZERO;
  const int w_start = batch * w_batch + k * w_stride + column;
  for (int c = 0; c < run; c += 4) {
    SUM left[ITEM_M][4];
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      const Sum4 values = AS_SUM4(READ4(x, offsets[i] + c)) - zero;
      SPREAD(SUM, inside[i] ? values : (Sum4)0, left[i]);
    }
    UNROLL for (int lane = 0; lane < 4; ++lane) {
      UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
        const Sum4 right = AS_SUM4(WEIGHTS(w_start + (c + lane) * w_stride + 4 * j));
        UNROLL for (int i = 0; i < ITEM_M; ++i) {
          sums[i][j] = MULTIPLY_ADD((Sum4)left[i][lane], right, sums[i][j]);
        }
      }
    }
  }
}

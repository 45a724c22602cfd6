// gemm_run.cl in half arithmetic, which phones' GPUs do at twice the rate of float. A sum in halves
// loses more the longer it is, so each has few terms and is then added to one in float. If one
// overflows, gemm.cl takes the sum again.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// So many terms lose about twice as much as storing the result in a half does.
#define HALF_TERMS 16

INLINE void add_run(float4 sums[ITEM_M][ITEM_N / 4], const int* offsets, const bool* inside, int k,
                    int run, int batch, int column, PARAMETERS) {
  const int w_start = batch * w_batch + k * w_stride + column;
  for (int c = 0; c < run;) {
    half4 short_sums[ITEM_M][ITEM_N / 4];
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { short_sums[i][j] = 0; }
    }
    for (const int end = min(c + HALF_TERMS, run); c < end; c += 4) {
      half left[ITEM_M][4];
      UNROLL for (int i = 0; i < ITEM_M; ++i) {
        const half4 values = *(const global half4*)ADDRESS(x, offsets[i] + c);
        SPREAD(half, inside[i] ? values : (half4)0, left[i]);
      }
      UNROLL for (int lane = 0; lane < 4; ++lane) {
        UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
          const half4 right = HALF_WEIGHTS(w_start + (c + lane) * w_stride + 4 * j);
          UNROLL for (int i = 0; i < ITEM_M; ++i) {
            short_sums[i][j] = mad((half4)left[i][lane], right, short_sums[i][j]);
          }
        }
      }
    }
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
        sums[i][j] += convert_float4(short_sums[i][j]);
      }
    }
  }
}

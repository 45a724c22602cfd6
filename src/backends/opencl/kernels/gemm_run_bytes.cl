// gemm_run.cl with dot products of four bytes. w is [depth / 4, w_stride, 4], and unlike elsewhere
// it still has its zero points, which are in `w_zeros` unless they are all 0. So for n terms:
//
//   sum((x - x0) * (w - w0)) = sum(x * w) - x0 * sum(w) - w0 * (sum(x) - n * x0)
//
//   ARM_DOTS, KHRONOS_DOTS  1 for the extension to use
//   FLIP                    0x80 if only one of x and w is signed, and otherwise 0. Flipping that
//                           bit gives x the type of w: Arm's instruction does not mix the two.

#define Bytes VECTOR(w_TYPE)
#define AS_BYTES(word) JOIN(as_, Bytes)(word)
#define IN_EACH_BYTE(byte) ((uint)(uchar)(byte) * 0x01010101u)

#if ARM_DOTS
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif
#define PACKED_DOT_char dot_4x8packed_ss_int
#define PACKED_DOT_uchar dot_4x8packed_uu_uint

INLINE int dot_bytes(Bytes a, Bytes b) {
#if ARM_DOTS
  return arm_dot(a, b);
#elif KHRONOS_DOTS
  return JOIN(PACKED_DOT_, w_TYPE)(as_uint(a), as_uint(b));
#else
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
#endif
}

// The products with four columns.
INLINE int4 dot_columns(Bytes left, uint4 right) {
  return (int4)(dot_bytes(left, AS_BYTES(right.x)), dot_bytes(left, AS_BYTES(right.y)),
                dot_bytes(left, AS_BYTES(right.z)), dot_bytes(left, AS_BYTES(right.w)));
}

INLINE void add_run(int4 sums[ITEM_M][ITEM_N / 4], const int* offsets, const bool* inside, int k,
                    int run, int batch, int column, PARAMETERS) {
  const Bytes zeros = AS_BYTES(IN_EACH_BYTE(X_ZERO ^ FLIP));
  const int w_start = batch * w_batch + k * w_stride + 4 * column;
  int x_sums[ITEM_M] = {0};
  int4 w_sums[ITEM_N / 4];
  UNROLL for (int j = 0; j < ITEM_N / 4; ++j) { w_sums[j] = 0; }
  for (int c = 0; c < run; c += 4) {
    Bytes left[ITEM_M];
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      const Bytes values = AS_BYTES(as_uint(READ4(x, offsets[i] + c)) ^ IN_EACH_BYTE(FLIP));
      left[i] = inside[i] ? values : zeros;
      x_sums[i] += dot_bytes(left[i], (Bytes)1);
    }
    UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
      const uint4 right = BYTE_WEIGHTS(w_start + c * w_stride + 16 * j);
      w_sums[j] += dot_columns(zeros, right);
      UNROLL for (int i = 0; i < ITEM_M; ++i) { sums[i][j] += dot_columns(left[i], right); }
    }
  }
  UNROLL for (int j = 0; j < ITEM_N / 4; ++j) {
    UNROLL for (int i = 0; i < ITEM_M; ++i) { sums[i][j] -= w_sums[j]; }
#ifdef w_zeros_TYPE
    int w_zero[4];
    UNROLL for (int lane = 0; lane < 4; ++lane) {
      w_zero[lane] = READ(w_zeros, batch * channel_batch + min(column + 4 * j + lane, columns - 1));
    }
    UNROLL for (int i = 0; i < ITEM_M; ++i) {
      sums[i][j] -= GATHER(int, w_zero) * (x_sums[i] - run * zeros.x);
    }
#endif
  }
}

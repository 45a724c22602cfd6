// attention.cl for halves, on NVIDIA's tensor cores. Each warp has 16 queries, and a lane its share
// of two of them. DEPTH and VALUE_DEPTH are multiples of 16, and all rows are aligned to 16 bytes.
// See attention_common.cl for the macros.

#define QUERIES (GROUP / 2)
#define KEYS 64
// The padding puts eight rows under each other in different banks.
#define KEY_STRIDE (DEPTH + 8)
#define VALUE_STRIDE (VALUE_DEPTH + 8)

// Keys past the end repeat the last one.
#define STAGE_ROWS(t, to, length)                                                               \
  UNROLL for (int pass = 0; pass < CEIL_DIV(KEYS * length / 8, GROUP); ++pass) {                \
    const uint piece = pass * GROUP + id;                                                       \
    const int row = piece / (length / 8);                                                       \
    const int column = piece % (length / 8) * 8;                                                \
    if (KEYS * length / 8 % GROUP == 0 || row < KEYS) {                                         \
      const int from = ROW_START(t, key_head, min(first_key + row, key_count - 1)) + column;    \
      to[(row * (length + 8) + column) / 8] = *(const global uint4*)ADDRESS(t, from);           \
    }                                                                                           \
  }

KERNEL(attention_tensor) {
  UNPACK_NUMBERS
  local uint4 keys[KEYS * KEY_STRIDE / 8];
  local uint4 values[KEYS * VALUE_STRIDE / 8];
  const uint id = get_local_id(0);
  int batch = get_group_id(0);
  const int upper_row = take(&batch, query_tiles) * QUERIES + id / 32 * 16 + id % 32 / 4;
  const int head = take(&batch, heads);
  const int key_head = quotient(head, heads_per_key);
  const int own_rows[2] = {min(upper_row, query_count - 1), min(upper_row + 8, query_count - 1)};
  const int own_column = id % 4 * 2;
  const local ushort* own_keys = (local ushort*)keys + id % 16 * KEY_STRIDE + id % 32 / 16 * 8;
  const local ushort* own_values =
      (local ushort*)values + id % 16 * VALUE_STRIDE + id % 32 / 16 * 8;

  uint4 query[DEPTH / 16];
  UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
#define PAIR(r, column) \
  *(const global uint*)ADDRESS(q, ROW_START(q, head, own_rows[r]) + 16 * d + own_column + column)
    query[d] = (uint4)(PAIR(0, 0), PAIR(1, 0), PAIR(0, 8), PAIR(1, 8));
  }
  float sums[VALUE_DEPTH / 8][4] = {{0}};
  float highest[2] = {-INFINITY, -INFINITY};
  float totals[2] = {0, 0};

  for (int first_key = 0; first_key < key_count; first_key += KEYS) {
    barrier(CLK_LOCAL_MEM_FENCE);
    STAGE_ROWS(k, keys, DEPTH)
    STAGE_ROWS(v, values, VALUE_DEPTH)
    barrier(CLK_LOCAL_MEM_FENCE);

    float scores[KEYS / 8][4] = {{0}};
    UNROLL for (int j = 0; j < KEYS / 16; ++j) {
      UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
        const uint4 right = load_matrix(own_keys + 16 * (j * KEY_STRIDE + d));
        multiply_matrices(query[d], right.even, scores[2 * j]);
        multiply_matrices(query[d], right.odd, scores[2 * j + 1]);
      }
    }

    UNROLL for (int r = 0; r < 2; ++r) {
#define SCORE(i) scores[(i) / 2][2 * r + (i) % 2]
      float new_highest = highest[r];
      UNROLL for (int i = 0; i < KEYS / 4; ++i) {
        const int key = first_key + i / 2 * 8 + own_column + i % 2;
        const float score = MASKED(SCORE(i) * scale, own_rows[r], key);
        SCORE(i) = key < key_count ? score : -INFINITY;
        new_highest = fmax(new_highest, SCORE(i));
      }
      new_highest = fmax(new_highest, exchange(new_highest, 1));
      new_highest = fmax(new_highest, exchange(new_highest, 2));
      const float shift = shift_for(new_highest);
      // The weights become halves, so the fast exponential is exact enough.
      const float fading = native_exp(highest[r] - shift);
      highest[r] = new_highest;
      totals[r] *= fading;
      UNROLL for (int i = 0; i < VALUE_DEPTH / 4; ++i) {
        sums[i / 2][2 * r + i % 2] *= for_values(fading);
      }
      UNROLL for (int i = 0; i < KEYS / 4; ++i) {
        const float weight = native_exp(SCORE(i) - shift);
        totals[r] += weight;
        SCORE(i) = for_values(weight);
      }
    }

    UNROLL for (int j = 0; j < KEYS / 16; ++j) {
      const float* near = scores[2 * j];
      const float* far = scores[2 * j + 1];
      const uint4 weights = (uint4)(pack_halves(near[0], near[1]), pack_halves(near[2], near[3]),
                                    pack_halves(far[0], far[1]), pack_halves(far[2], far[3]));
      UNROLL for (int e = 0; e < VALUE_DEPTH / 16; ++e) {
        const uint4 right = load_matrix_transposed(own_values + 16 * (j * VALUE_STRIDE + e));
        multiply_matrices(weights, right.lo, sums[2 * e]);
        multiply_matrices(weights, right.hi, sums[2 * e + 1]);
      }
    }
  }

  // Neighbours swap halves, so that the even lane has four of the upper row, and the odd the lower.
  const bool is_odd = id % 2;
  UNROLL for (int r = 0; r < 2; ++r) {
    totals[r] += exchange(totals[r], 1);
    totals[r] += exchange(totals[r], 2);
  }
  const float total = is_odd ? totals[1] : totals[0];
  const float factor = factor_for(total);
  const int own_row = upper_row + (is_odd ? 8 : 0);
  UNROLL for (int e = 0; e < VALUE_DEPTH / 8; ++e) {
    float results[4];
    UNROLL for (int i = 0; i < 2; ++i) {
      const float other = exchange(is_odd ? sums[e][i] : sums[e][2 + i], 1);
      results[i] = (is_odd ? other : sums[e][i]) * factor;
      results[2 + i] = (is_odd ? sums[e][2 + i] : other) * factor;
    }
    if (own_row < query_count) {
      finish(results, ROW_START(y, head, own_row) + 8 * e + id % 4 / 2 * 4, 0, ARGUMENTS);
    }
  }
}

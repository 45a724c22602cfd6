// The softmax of attention_tensor.cl and attention_warpgroup.cl. Each warp has 16 queries, and a
// lane its share of two of them, as in tensor_cores.cl. See attention_common.cl for the macros.

// Of a lane's elements in rows of any length, the ith in row r.
#define IN_ROW(elements, r, i) (elements)[(i) / 2 * 4 + 2 * (r) + (i) % 2]

// The hardware's exponential is to the base 2. Without masks, the scores are scaled for that at no
// cost. With them they are not, since a mask may hold the lowest float.
#if defined(HAS_BIAS) || defined(HAS_VISIBLE)
#define BEFORE_SHIFT 1.0f
#define AFTER_SHIFT M_LOG2E_F
#else
#define BEFORE_SHIFT M_LOG2E_F
#define AFTER_SHIFT 1.0f
#endif

typedef struct {
  int batch, head;
  // The lane's first query; the other is 8 further.
  int upper;
  float highest[2];
  // The lane's share.
  float totals[2];
} Rows;

INLINE Rows own_rows(PARAMETERS) {
  const uint id = get_local_id(0);
  Rows rows = {get_group_id(0), 0, 0, {-INFINITY, -INFINITY}, {0, 0}};
  rows.upper = take(&rows.batch, query_tiles) * (GROUP / 2) + id / 32 * 16 + id % 32 / 4;
  rows.head = take(&rows.batch, heads);
  return rows;
}

// Turns the products with KEYS keys into weights, as left matrices, and rescales the sums to match.
INLINE void weigh(Rows* rows, float* scores, int first_key, uint4* weights, float* sums,
                  PARAMETERS) {
  const int batch = rows->batch;
  const int head = rows->head;
#define KEY(i) (first_key + (int)((uint)get_local_id(0) % 4 * 2) + (i) / 2 * 8 + (i) % 2)
#define EACH_SCORE UNROLL for (int r = 0; r < 2; ++r) UNROLL for (int i = 0; i < KEYS / 4; ++i)
  EACH_SCORE {
    IN_ROW(scores, r, i) = MASKED(IN_ROW(scores, r, i) * (scale * BEFORE_SHIFT),
                                  min(rows->upper + 8 * r, query_count - 1), KEY(i));
  }
  if (first_key + KEYS > key_count) {
    EACH_SCORE { IN_ROW(scores, r, i) = KEY(i) < key_count ? IN_ROW(scores, r, i) : -INFINITY; }
  }

  UNROLL for (int r = 0; r < 2; ++r) {
    float highest = rows->highest[r];
    UNROLL for (int i = 0; i < KEYS / 4; ++i) { highest = fmax(highest, IN_ROW(scores, r, i)); }
    highest = fmax(highest, exchange(highest, 1));
    highest = fmax(highest, exchange(highest, 2));
    const float shift = shift_for(highest);
    // The weights become halves, so the fast exponential is exact enough.
    const float fading = fast_exp2((rows->highest[r] - shift) * AFTER_SHIFT);
    rows->highest[r] = highest;
    rows->totals[r] *= fading;
    UNROLL for (int i = 0; i < VALUE_DEPTH / 4; ++i) { IN_ROW(sums, r, i) *= for_values(fading); }
    UNROLL for (int i = 0; i < KEYS / 4; ++i) {
      const float weight = fast_exp2((IN_ROW(scores, r, i) - shift) * AFTER_SHIFT);
      rows->totals[r] += weight;
      IN_ROW(scores, r, i) = for_values(weight);
    }
  }
  UNROLL for (int j = 0; j < KEYS / 16; ++j) {
    const float* eight = scores + 8 * j;
    weights[j] = (uint4)(pack_halves(eight[0], eight[1]), pack_halves(eight[2], eight[3]),
                         pack_halves(eight[4], eight[5]), pack_halves(eight[6], eight[7]));
  }
}

INLINE void finish_rows(Rows rows, const float* sums, PARAMETERS) {
  const int batch = rows.batch;
  const uint id = get_local_id(0);
  UNROLL for (int r = 0; r < 2; ++r) {
    rows.totals[r] += exchange(rows.totals[r], 1);
    rows.totals[r] += exchange(rows.totals[r], 2);
  }
  // Neighbours swap halves, so that the even lane has four of the upper row, and the odd the lower.
  const bool is_odd = id % 2;
  const float factor = factor_for(is_odd ? rows.totals[1] : rows.totals[0]);
  const int row = rows.upper + (is_odd ? 8 : 0);
  UNROLL for (int e = 0; e < VALUE_DEPTH / 8; ++e) {
    const float* four = sums + 4 * e;
    float results[4];
    UNROLL for (int i = 0; i < 2; ++i) {
      const float other = exchange(is_odd ? four[i] : four[2 + i], 1);
      results[i] = (is_odd ? other : four[i]) * factor;
      results[2 + i] = (is_odd ? four[2 + i] : other) * factor;
    }
    if (row < query_count) {
      finish(results, ROW_START(y, rows.head, row) + 8 * e + id % 4 / 2 * 4, 0, ARGUMENTS);
    }
  }
}

// Starts to copy `count` rows of t from `first` on, to place(row, column). Past `end` they are
// zeros. It expects the variable `batch`.
#define STAGE_ROWS(t, head, first, count, end, length, to, place)                          \
  UNROLL for (int i = 0; i < CEIL_DIV((count) * length / 8, GROUP); ++i) {                 \
    const uint piece = i * GROUP + (uint)get_local_id(0);                                  \
    const int row = piece / (length / 8);                                                  \
    const int column = piece % (length / 8) * 8;                                           \
    if ((count) * length / 8 % GROUP == 0 || row < (count)) {                              \
      const int from = ROW_START(t, head, min((first) + row, (end) - 1)) + column;         \
      COPY_ASYNC("cg", 16, (to) + place(count, row, column), ADDRESS(t, from),       \
                 (first) + row < (end));                                                   \
    }                                                                                      \
  }

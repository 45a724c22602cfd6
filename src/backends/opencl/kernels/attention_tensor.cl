// attention.cl for halves, on NVIDIA's tensor cores. DEPTH and VALUE_DEPTH are multiples of 16, and
// all rows are aligned to 16 bytes. See attention_rows.cl, and attention_common.cl for the macros.

// The padding puts eight rows under each other in different banks.
#define KEY_PLACE(rows, row, column) ((row) * (DEPTH + 8) + (column))
#define VALUE_PLACE(rows, row, column) ((row) * (VALUE_DEPTH + 8) + (column))

KERNEL(attention_tensor) {
  UNPACK_NUMBERS
  local ushort keys[KEY_PLACE(KEYS, KEYS, 0)] __attribute__((aligned(128)));
  local ushort values[VALUE_PLACE(KEYS, KEYS, 0)] __attribute__((aligned(128)));
  Rows rows = own_rows(ARGUMENTS);
  const int batch = rows.batch;
  const int key_head = quotient(rows.head, heads_per_key);
  const uint id = get_local_id(0);
  const local ushort* own_keys = keys + KEY_PLACE(KEYS, id % 16, id % 32 / 16 * 8);
  const local ushort* own_values = values + VALUE_PLACE(KEYS, id % 16, id % 32 / 16 * 8);

  uint4 query[DEPTH / 16];
  UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
#define PAIR(row, column)                                                                     \
  *(const global uint*)ADDRESS(                                                               \
      q, ROW_START(q, rows.head, min(rows.upper + row, query_count - 1)) + 16 * d +           \
             id % 4 * 2 + column)
    query[d] = (uint4)(PAIR(0, 0), PAIR(8, 0), PAIR(0, 8), PAIR(8, 8));
  }
  float sums[VALUE_DEPTH / 2] = {0};

  for (int first_key = 0; first_key < key_count; first_key += KEYS) {
    barrier(CLK_LOCAL_MEM_FENCE);
    STAGE_ROWS(k, key_head, first_key, KEYS, key_count, DEPTH, keys, KEY_PLACE)
    STAGE_ROWS(v, key_head, first_key, KEYS, key_count, VALUE_DEPTH, values, VALUE_PLACE)
    END_BATCH();
    AWAIT_BATCHES(0);
    barrier(CLK_LOCAL_MEM_FENCE);

    float scores[KEYS / 2] = {0};
    UNROLL for (int j = 0; j < KEYS / 16; ++j) {
      UNROLL for (int d = 0; d < DEPTH / 16; ++d) {
        const uint4 right = load_matrix(own_keys + KEY_PLACE(KEYS, 16 * j, 16 * d));
        multiply_matrices(query[d], right.even, scores + 8 * j);
        multiply_matrices(query[d], right.odd, scores + 8 * j + 4);
      }
    }
    uint4 weights[KEYS / 16];
    weigh(&rows, scores, first_key, weights, sums, ARGUMENTS);
    UNROLL for (int j = 0; j < KEYS / 16; ++j) {
      UNROLL for (int e = 0; e < VALUE_DEPTH / 16; ++e) {
        const uint4 right = load_matrix_transposed(own_values + VALUE_PLACE(KEYS, 16 * j, 16 * e));
        multiply_matrices(weights[j], right.lo, sums + 8 * e);
        multiply_matrices(weights[j], right.hi, sums + 8 * e + 4);
      }
    }
  }
  finish_rows(rows, sums, ARGUMENTS);
}

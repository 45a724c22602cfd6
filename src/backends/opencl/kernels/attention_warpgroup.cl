// attention_tensor.cl with Hopper's instructions. The queries stay in local memory, and there are
// two stages of keys and values, so that one is copied while the other is used.

#define QUERIES (GROUP / 2)
#define QUERIES_SIZE PANELS_SIZE(QUERIES, DEPTH)
#define KEYS_SIZE PANELS_SIZE(KEYS, DEPTH)
#define STAGE_SIZE (KEYS_SIZE + PANELS_SIZE(KEYS, VALUE_DEPTH))

INLINE void fill_stage(local ushort* stage, int first_key, Rows rows, PARAMETERS) {
  const int batch = rows.batch;
  const int head = quotient(rows.head, heads_per_key);
  STAGE_ROWS(k, head, first_key, KEYS, key_count, DEPTH, stage, PANEL_PLACE)
  STAGE_ROWS(v, head, first_key, KEYS, key_count, VALUE_DEPTH, stage + KEYS_SIZE, PANEL_PLACE)
  END_BATCH();
}

KERNEL(attention_warpgroup) {
  UNPACK_NUMBERS
  WARPGROUP_ROOM((QUERIES_SIZE + 2 * STAGE_SIZE) * sizeof(ushort));
  Rows rows = own_rows(ARGUMENTS);
  const int batch = rows.batch;
  const int first_query = rows.upper / QUERIES * QUERIES;
  STAGE_ROWS(q, rows.head, first_query, QUERIES, query_count, DEPTH, room, PANEL_PLACE)
  fill_stage(room + QUERIES_SIZE, 0, rows, ARGUMENTS);
  const ulong queries =
      describe_panels(room + (uint)get_local_id(0) / WARPGROUP * 64 * PANEL, QUERIES);

  float sums[VALUE_DEPTH / 2] = {0};
  float scores[KEYS / 2] = {0};
  int full = 0;
#pragma unroll 1
  for (int first_key = 0; first_key < key_count; first_key += KEYS) {
    const ulong keys = describe_panels(room + QUERIES_SIZE + full, KEYS);
    const ulong values = describe_panels(room + QUERIES_SIZE + full + KEYS_SIZE, KEYS);
    full = STAGE_SIZE - full;
    AWAIT_BATCHES(0);
    SHOW_TENSOR_CORES();
    barrier(CLK_LOCAL_MEM_FENCE);

    BEGIN_PRODUCTS();
    START_PRODUCT(KEYS, scores, queries, keys, 0, 0);
    UNROLL for (int d = 16; d < DEPTH; d += 16) {
      START_PRODUCT(KEYS, scores, PART_OF(queries, QUERIES, 0, d), PART_OF(keys, KEYS, 0, d), 1, 0);
    }
    END_PRODUCTS();
    if (first_key + KEYS < key_count) {
      fill_stage(room + QUERIES_SIZE + full, first_key + KEYS, rows, ARGUMENTS);
    }
    AWAIT_PRODUCTS(0);
    PIN_SUMS(KEYS, scores);

    uint4 weights[KEYS / 16];
    weigh(&rows, scores, first_key, weights, sums, ARGUMENTS);
    PIN_SUMS(VALUE_DEPTH, sums);
    BEGIN_PRODUCTS();
    UNROLL for (int j = 0; j < KEYS / 16; ++j) {
      START_PRODUCT_OF_REGISTERS(VALUE_DEPTH, sums, weights[j], PART_OF(values, KEYS, 16 * j, 0));
    }
    END_PRODUCTS();
    AWAIT_PRODUCTS(0);
    PIN_SUMS(VALUE_DEPTH, sums);
  }
  finish_rows(rows, sums, ARGUMENTS);
}

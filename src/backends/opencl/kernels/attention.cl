// Attention in one pass over the keys, with a running maximum, so that no score is stored.
//
// A group has QUERIES queries of one head, and PARTS work-items for each, which share out the keys.
// Keys and values come through local memory, KEYS at a time. See attention_common.cl for the
// macros.

#define PARTS (GROUP / QUERIES)
#define KEY_VECTORS CEIL_DIV(DEPTH, 4)
#define VALUE_VECTORS CEIL_DIV(VALUE_DEPTH, 4)
// The scores that share one rescaling of the sums.
#define STEP 4
// An item's sums, and then its maximum and total.
#define EXIT_STRIDE (VALUE_VECTORS + 1)

// Four elements of a row, with zeros past its length.
#if WIDTH == 4
#define PIECE(t, start, i, length) READ4(t, (start) + 4 * (i))
#else
#define ELEMENT(t, start, i, length) ((i) < length ? READ(t, (start) + (i) * t##_strides.at[3]) : 0)
#define PIECE(t, start, i, length)                                                      \
  (float4)(ELEMENT(t, start, 4 * (i), length), ELEMENT(t, start, 4 * (i) + 1, length),  \
           ELEMENT(t, start, 4 * (i) + 2, length), ELEMENT(t, start, 4 * (i) + 3, length))
#endif

KERNEL(attention) {
  UNPACK_NUMBERS
  local float4 room[MOST(KEYS * (KEY_VECTORS + VALUE_VECTORS), GROUP * EXIT_STRIDE)];
  local float4* const keys = room;
  local float4* const values = room + KEYS * KEY_VECTORS;
  const int id = get_local_id(0);
  int batch = get_group_id(0);
  const int first_query = take(&batch, query_tiles) * QUERIES;
  const int head = take(&batch, heads);
  const int key_head = quotient(head, heads_per_key);
  const int own_query = min(first_query + id % QUERIES, query_count - 1);

  float4 query[KEY_VECTORS];
  UNROLL for (int i = 0; i < KEY_VECTORS; ++i) {
    query[i] = PIECE(q, ROW_START(q, head, own_query), i, DEPTH) * scale;
  }
  float4 sums[VALUE_VECTORS];
  UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) { sums[i] = 0; }
  float highest = -INFINITY;
  float total = 0;
#ifdef CARRY_KEYS
  float4 carried_sums[VALUE_VECTORS];
  UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) { carried_sums[i] = 0; }
  float carried_total = 0;
#endif

  for (int first_key = 0; first_key < key_count; first_key += KEYS) {
#pragma unroll 4
    for (int i = id; i < KEYS * KEY_VECTORS; i += GROUP) {
      const int key = min(first_key + i / KEY_VECTORS, key_count - 1);
      keys[i] = PIECE(k, ROW_START(k, key_head, key), i % KEY_VECTORS, DEPTH);
    }
#pragma unroll 4
    for (int i = id; i < KEYS * VALUE_VECTORS; i += GROUP) {
      const int key = min(first_key + i / VALUE_VECTORS, key_count - 1);
      values[i] = PIECE(v, ROW_START(v, key_head, key), i % VALUE_VECTORS, VALUE_DEPTH);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int present = min(KEYS, key_count - first_key);
    for (int key = id / QUERIES * STEP; key < present; key += PARTS * STEP) {
      float scores[STEP];
      float new_highest = highest;
      UNROLL for (int s = 0; s < STEP; ++s) {
        float4 products = 0;
        UNROLL for (int i = 0; i < KEY_VECTORS; ++i) {
          products = mad(query[i], keys[(key + s) * KEY_VECTORS + i], products);
        }
        const float product = (products.x + products.y) + (products.z + products.w);
        const float score = MASKED(product, own_query, first_key + key + s);
        scores[s] = key + s < present ? score : -INFINITY;
        new_highest = fmax(new_highest, scores[s]);
      }
      if (new_highest > highest + SLACK) {
        const float fading = exp(highest - new_highest);
        highest = new_highest;
        total *= fading;
        UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) { sums[i] *= fading; }
#ifdef CARRY_KEYS
        carried_total *= fading;
        UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) { carried_sums[i] *= fading; }
#endif
      }
      const float shift = shift_for(highest);
      UNROLL for (int s = 0; s < STEP; ++s) {
        const float weight = exp(scores[s] - shift);
        total += weight;
        UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) {
          sums[i] = mad((float4)for_values(weight), values[(key + s) * VALUE_VECTORS + i], sums[i]);
        }
      }
    }
#ifdef CARRY_KEYS
    if (first_key % CARRY_KEYS == 0) {
      CARRY(float, total, carried_total);
      UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) { CARRY(float4, sums[i], carried_sums[i]); }
    }
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#ifdef CARRY_KEYS
  total += carried_total;
  UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) { sums[i] += carried_sums[i]; }
#endif

  // The parts of each query are joined through local memory.
  UNROLL for (int i = 0; i < VALUE_VECTORS; ++i) { room[id * EXIT_STRIDE + i] = sums[i]; }
  room[id * EXIT_STRIDE + VALUE_VECTORS] = (float4)(highest, total, 0, 0);
  barrier(CLK_LOCAL_MEM_FENCE);

  const int queries = min(QUERIES, query_count - first_query);
  for (int place = id; place < queries * VALUE_VECTORS; place += GROUP) {
    const int row = place / VALUE_VECTORS;
    const int i = place % VALUE_VECTORS;
    float overall = -INFINITY;
    for (int item = row; item < GROUP; item += QUERIES) {
      overall = fmax(overall, room[item * EXIT_STRIDE + VALUE_VECTORS].x);
    }
    float4 sum = 0;
    float divisor = 0;
    for (int item = row; item < GROUP; item += QUERIES) {
      const float4 statistics = room[item * EXIT_STRIDE + VALUE_VECTORS];
      const float fading = exp(statistics.x - shift_for(overall));
      sum += for_values(fading) * room[item * EXIT_STRIDE + i];
      divisor += fading * statistics.y;
    }
    float results[4];
    SPREAD(float, sum * factor_for(divisor), results);
    const int index = ROW_START(y, head, first_query + row);
    UNROLL for (int e = 0; e < 4; e += WIDTH) {
      if (4 * i + e < VALUE_DEPTH) {
        finish(results + e, index + (4 * i + e) * y_strides.at[3], 0, ARGUMENTS);
      }
    }
  }
}

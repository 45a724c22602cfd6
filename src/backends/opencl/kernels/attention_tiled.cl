// Attention as two tiled products in float, for GPUs with fast local memory. In attention.cl each
// element from local memory meets one query; here it meets ITEM_QUERIES, as in gemm_tiled.cl.
//
// PARTS work-items share ITEM_QUERIES queries. In the first product each has its own keys, and in
// the second its own columns of the values. The weights pass between them through local memory.
// See attention_common.cl for the macros.

#define ITEM_ROWS (GROUP / PARTS)
#define QUERIES (ITEM_ROWS * ITEM_QUERIES)
#define KEY_VECTORS (DEPTH / 4)
#define VALUE_VECTORS (VALUE_DEPTH / 4)
#define WEIGHT_VECTORS (KEYS / 4)
#define OWN_WEIGHTS (WEIGHT_VECTORS / PARTS)
#define OWN_SUMS CEIL_DIV(VALUE_VECTORS, PARTS)

// Items are paired as in gemm_tiled.cl.
#define OWN_PART ((uint)get_local_id(0) / 2 % PARTS)
#define OWN_ROW ((uint)get_local_id(0) / (2 * PARTS) * 2 + (uint)get_local_id(0) % 2)
#define OWN_QUERY(i) (OWN_ROW + (i) * ITEM_ROWS)
#define OWN_VECTOR(j) (OWN_PART + (j) * PARTS)
#define EACH_QUERY UNROLL for (int i = 0; i < ITEM_QUERIES; ++i)

// Where a row starts, in vectors. The padding keeps what a warp reads at once in different banks.
#define KEY_ROW(row) ((row) * KEY_VECTORS + (row) / 4)
#define VALUE_ROW(row) ((row) * VALUE_VECTORS)
#define WEIGHT_ROW(row) ((row) * (WEIGHT_VECTORS + 1))

// One element of each of a work-item's queries. They are staged as [DEPTH, ITEM_ROWS] of these.
typedef JOIN(float, ITEM_QUERIES) Queries;

#if INLINE_PTX
// Rounding the product changes a weight by less than 2^-24 of the highest.
#define weight_for(score) fast_exp2((score) * M_LOG2E_F)
#else
#define weight_for(score) exp(score)
#endif

#if ASYNC
#define COPY_VECTOR(to, t, from, wanted) COPY_ASYNC("cg", 16, to, ADDRESS(t, from), wanted)
#else
#define COPY_VECTOR(to, t, from, wanted) *(to) = (wanted) ? READ4(t, from) : (float4)0
#endif

// Starts to copy `count` rows of t from `first` on. Past `end` they are zeros.
#define STAGE_ROWS(t, head, first, count, end, vectors, to, row_at)                      \
  UNROLL for (int round = 0; round < CEIL_DIV(count * vectors, GROUP); ++round) {        \
    const uint piece = (uint)get_local_id(0) + round * GROUP % vectors;                  \
    const int row = piece / vectors + round * GROUP / vectors;                           \
    const int vector = piece % vectors;                                                  \
    if (count * vectors % GROUP == 0 || row < count) {                                   \
      const int from = ROW_START(t, head, min((first) + row, (end) - 1)) + 4 * vector;   \
      COPY_VECTOR((to) + row_at(row) + vector, t, from, (first) + row < (end));          \
    }                                                                                    \
  }                                                                                      \
  END_BATCH();

INLINE void stage_queries(local float* queries, int batch, int head, int first, PARAMETERS) {
#pragma unroll 4
  for (uint piece = get_local_id(0); piece < QUERIES * KEY_VECTORS; piece += GROUP) {
    const uint place = piece % QUERIES, d = piece / QUERIES * 4;
    const int row = place / ITEM_QUERIES + place % ITEM_QUERIES * ITEM_ROWS;
    float four[4];
    LOAD(4, q, ROW_START(q, head, min(first + row, query_count - 1)) + d, four);
    UNROLL for (int lane = 0; lane < 4; ++lane) {
      queries[(d + lane) * QUERIES + place] = four[lane];
    }
  }
}

INLINE void score(const local Queries* queries, const local float4* keys,
                  float scores[ITEM_QUERIES][4 * OWN_WEIGHTS]) {
  queries += OWN_ROW;
  keys += KEY_ROW(4 * OWN_PART);
#pragma unroll 4
  for (int d = 0; d < KEY_VECTORS; ++d) {
    float key[4 * OWN_WEIGHTS][4];
    UNROLL for (int j = 0; j < 4 * OWN_WEIGHTS; ++j) {
      SPREAD(float, keys[KEY_ROW(j / 4 * 4 * PARTS + j % 4) + d], key[j]);
    }
    UNROLL for (int lane = 0; lane < 4; ++lane) {
      const Queries query = queries[(4 * d + lane) * ITEM_ROWS];
      UNROLL for (int j = 0; j < 4 * OWN_WEIGHTS; ++j) {
        EACH_QUERY { scores[i][j] = mad(((const float*)&query)[i], key[j][lane], scores[i][j]); }
      }
    }
  }
}

// So many keys are added with no branch between them. Past the last, weights and values are zeros.
#define KEYS_AT_ONCE 32

INLINE void add_values(const local float4* weights, const local float4* values, int keys,
                       float4 sums[ITEM_QUERIES][OWN_SUMS]) {
  weights += WEIGHT_ROW(OWN_QUERY(0));
#pragma unroll 1
  for (int first = 0; first < (KEYS > KEYS_AT_ONCE ? keys : 1); first += KEYS_AT_ONCE) {
    UNROLL for (int key = 0; key < KEYS_AT_ONCE; key += 4) {
      float weight[ITEM_QUERIES][4];
      EACH_QUERY { SPREAD(float, weights[WEIGHT_ROW(i * ITEM_ROWS) + key / 4], weight[i]); }
      UNROLL for (int lane = 0; lane < 4; ++lane) {
        UNROLL for (int j = 0; j < OWN_SUMS; ++j) {
          const float4 value = values[VALUE_ROW(key + lane) + OWN_VECTOR(j) % VALUE_VECTORS];
          EACH_QUERY { sums[i][j] = mad((float4)weight[i][lane], value, sums[i][j]); }
        }
      }
    }
    weights += KEYS_AT_ONCE / 4;
    values += VALUE_ROW(KEYS_AT_ONCE);
  }
}

KERNEL(attention_tiled) {
  UNPACK_NUMBERS
  local Queries queries[DEPTH * ITEM_ROWS];
  local float4 keys[KEY_ROW(KEYS)], values[VALUE_ROW(KEYS)];
  local float4 weights[WEIGHT_ROW(QUERIES)];
  // Where the parts of a query tell each other their highest scores, and in the end their totals.
  local float board[QUERIES][PARTS] __attribute__((aligned(16)));
  int batch = get_group_id(0);
  const int first_query = take(&batch, query_tiles) * QUERIES;
  const int head = take(&batch, heads);
  const int key_head = quotient(head, heads_per_key);
  STAGE_ROWS(k, key_head, 0, KEYS, key_count, KEY_VECTORS, keys, KEY_ROW)
  stage_queries((local float*)queries, batch, head, first_query, ARGUMENTS);

  float4 sums[ITEM_QUERIES][OWN_SUMS], carried_sums[ITEM_QUERIES][OWN_SUMS];
  float highest[ITEM_QUERIES], totals[ITEM_QUERIES], carried_totals[ITEM_QUERIES];
  EACH_QUERY {
    highest[i] = -INFINITY;
    totals[i] = carried_totals[i] = 0;
    UNROLL for (int j = 0; j < OWN_SUMS; ++j) { sums[i][j] = carried_sums[i][j] = 0; }
  }

#pragma unroll 1
  for (int first_key = 0; first_key < key_count; first_key += KEYS) {
    // The values arrive while the keys are in use, and the next keys while the values are.
    AWAIT_BATCHES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    STAGE_ROWS(v, key_head, first_key, KEYS, key_count, VALUE_VECTORS, values, VALUE_ROW)
    float scores[ITEM_QUERIES][4 * OWN_WEIGHTS] = {{0}};
    score(queries, keys, scores);
    EACH_QUERY {
      const int query = min(first_query + (int)OWN_QUERY(i), query_count - 1);
      float own_highest = -INFINITY;
      UNROLL for (int j = 0; j < 4 * OWN_WEIGHTS; ++j) {
        const int key = first_key + OWN_VECTOR(j / 4) * 4 + j % 4;
        const float masked = MASKED(scores[i][j] * scale, query, key);
        scores[i][j] = key < key_count ? masked : -INFINITY;
        own_highest = fmax(own_highest, scores[i][j]);
      }
      board[OWN_QUERY(i)][OWN_PART] = own_highest;
    }
    AWAIT_BATCHES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (first_key + KEYS < key_count) {
      STAGE_ROWS(k, key_head, first_key + KEYS, KEYS, key_count, KEY_VECTORS, keys, KEY_ROW)
    }

    EACH_QUERY {
      float new_highest = highest[i];
      UNROLL for (int part = 0; part < PARTS; ++part) {
        new_highest = fmax(new_highest, board[OWN_QUERY(i)][part]);
      }
      if (new_highest > highest[i] + SLACK) {
        const float fading = exp(highest[i] - new_highest);
        highest[i] = new_highest;
        totals[i] *= fading;
        carried_totals[i] *= fading;
        UNROLL for (int j = 0; j < OWN_SUMS; ++j) {
          sums[i][j] *= fading;
          carried_sums[i][j] *= fading;
        }
      }
      UNROLL for (int j = 0; j < OWN_WEIGHTS; ++j) {
        float four[4];
        UNROLL for (int lane = 0; lane < 4; ++lane) {
          const float weight = weight_for(scores[i][4 * j + lane] - shift_for(highest[i]));
          totals[i] += weight;
          four[lane] = for_values(weight);
        }
        weights[WEIGHT_ROW(OWN_QUERY(i)) + OWN_VECTOR(j)] = GATHER(float, four);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    add_values(weights, values, min(KEYS, key_count - first_key), sums);
    if (LONG_SUMS && first_key % CARRY_PERIOD == 0) {
      EACH_QUERY {
        CARRY(float, totals[i], carried_totals[i]);
        UNROLL for (int j = 0; j < OWN_SUMS; ++j) { CARRY(float4, sums[i][j], carried_sums[i][j]); }
      }
    }
  }

  EACH_QUERY { board[OWN_QUERY(i)][OWN_PART] = TOTAL(totals[i], carried_totals[i]); }
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH_QUERY {
    float total = 0;
    UNROLL for (int part = 0; part < PARTS; ++part) { total += board[OWN_QUERY(i)][part]; }
    const int query = first_query + OWN_QUERY(i);
    UNROLL for (int j = 0; j < OWN_SUMS; ++j) {
      float results[4];
      SPREAD(float, TOTAL(sums[i][j], carried_sums[i][j]) * factor_for(total), results);
      if (query < query_count && OWN_VECTOR(j) < VALUE_VECTORS) {
        finish(results, ROW_START(y, head, query) + 4 * OWN_VECTOR(j), 0, ARGUMENTS);
      }
    }
  }
}

// What the attention kernels share, and all that the host gives them. The formula is
// in ops/attention.hpp, and layers/attention.cpp has the overview.
//
// Tensors, each with the numbers t_start and t_strides for its batch, head, row and last axes:
//   q, k, v          queries, keys and values
//   bias, visible    only with HAS_BIAS and HAS_VISIBLE; a stride is 0 where they broadcast, and
//                    the macro t_BY_QUERY is 0 if all queries have the same
//   y                the result, which has only the numbers: the epilogue's `finish` stores it
// Numbers:
//   query_count, key_count, scale, and with HAS_VISIBLE, fill
//   heads, heads_per_key, query_tiles    divisors; a tile is the queries of one work-group
// Macros:
//   DEPTH, VALUE_DEPTH    the lengths of a key and of a value
//   ZEROED_none, ZEROED_empty or ZEROED_undefined    as op::ZeroedRows
//   WIDTH                 from the epilogue: 4 if all rows are whole, aligned vectors, or else 1
//   KEYS                  the keys that are staged at once: a power of two, and in attention.cl
//                         and attention_tiled.cl four for each part or more
// Macros for attention.cl alone:
//   QUERIES        the queries of a work-group; it divides GROUP
//   CARRY_KEYS     only for long rows: the keys between two carries, a multiple of KEYS
// Macros for attention_tiled.cl alone:
//   PARTS, ITEM_QUERIES    so many work-items share so many queries
//   ASYNC                  1 if q, k and v are floats that NVIDIA's cp.async copies
//   LONG_SUMS              see carry.cl

// How far a score may pass the running maximum before the sums are rescaled. Scores that creep up
// would otherwise round the sums at every step.
#define SLACK 1.0f

// These expect the variables `batch` and `head`.
#define ROW_START(t, head, row) \
  (t##_start + batch * t##_strides.at[0] + (head) * t##_strides.at[1] + (row) * t##_strides.at[2])
#define FOR_SCORE(t, query, key) \
  READ(t, ROW_START(t, head, t##_BY_QUERY ? (query) : 0) + \
              min(key, key_count - 1) * t##_strides.at[3])

#ifdef HAS_VISIBLE
#define OR_FILL(product, query, key) (FOR_SCORE(visible, query, key) ? (product) : fill)
#else
#define OR_FILL(product, query, key) (product)
#endif

// The score of a query and a key, from their scaled product.
#ifdef HAS_BIAS
#define MASKED(product, query, key) (OR_FILL(product, query, key) + FOR_SCORE(bias, query, key))
#else
#define MASKED(product, query, key) OR_FILL(product, query, key)
#endif

// What to subtract from scores. If all are -infinity, that leaves every weight zero.
INLINE float shift_for(float highest) { return highest == -INFINITY ? 0.0f : highest; }

// A weight as the values are multiplied by it. If a NaN is to zero its row, only the total takes
// it.
INLINE float for_values(float weight) {
#ifdef ZEROED_undefined
  return fmax(weight, 0.0f);
#else
  return weight;
#endif
}

// What a row's sums are multiplied by, from the total of its weights.
INLINE float factor_for(float total) {
#if defined(ZEROED_none)
  return total == 0 ? NAN : 1.0f / total;
#elif defined(ZEROED_empty)
  return total == 0 ? 0.0f : 1.0f / total;
#else
  return total > 0 ? 1.0f / total : 0.0f;
#endif
}

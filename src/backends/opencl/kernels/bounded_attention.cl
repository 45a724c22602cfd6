// op::BoundedAttention for few queries, each of which has a work-group for each split of its keys.
//
//   compute the query, and any new key and value, into local memory
//   for each SLOTS * STEP keys:          a slot is LANES items, each with VECTORS of a row
//     each slot scores STEP keys, and adds their values to its own partial result
//   merge the slots' results, and finish them, or leave them in `partial` for bounded_join.cl
//
//   DEPTH, VALUE_DEPTH  the lengths of a key and of a value
//   QUERY               statements that lead from `index` to that `element` of the queries
//   NEW_KEY, NEW_VALUE  the same for the one row that it first appends to k and v in place, if it
//                       does. Each group has its own copy, so none reads what another writes.
//   IS_CAUSAL, HAS_CAP  as the op has them
//   IN_WARPS            see `sum_over_team` in leg.cl
#ifndef SLOTS
#define SLOTS (GROUP / LANES)
#define EACH_STEP UNROLL for (int step = 0; step < STEP; ++step)
#define EACH_VECTOR UNROLL for (int i = 0, vector = lane; i < VECTORS; ++i, vector += LANES)
#define COMPUTE_ROW(statements, row, length, to)              \
  for (int e = id; e < length; e += GROUP) {                  \
    const int index = (row) * length + e;                     \
    statements((local float*)(to))[e] = element;              \
  }
#define FOR_KEY(t, key)                                                       \
  READ(t, batch * t##_strides.at[0] + head * t##_strides.at[1] + query * t##_strides.at[2] + \
              (key) * t##_strides.at[3])
#endif

INLINE void leg(int group, local float4* board, Baton baton, PARAMETERS) {
  const int id = get_local_id(0);
  const int lane = (uint)id % LANES;
  const int slot = (uint)id / LANES;
  int batch = group;
  const int split = take(&batch, splits);
  const int row = batch;
  const int query = take(&batch, queries);
  const int key_head = quotient(batch, heads_per_key);
  const int head = take(&batch, heads);
  const int keys_at = key_head * key_room * DEPTH;
  const int values_at = key_head * value_room * VALUE_DEPTH;
  local float4* const new_key = board + DEPTH / 4;
  local float4* const new_value = new_key + DEPTH / 4;
  local float* const work = (local float*)(new_value + VALUE_DEPTH / 4);

#if defined(NEW_KEY) && INLINE_PTX
  // The weights have pushed the rows out of the cache since the last token.
  const int likely = quotient(COUNT_UP_TO(held, key_count) + splits.value, splits);
  const int likely_end = min((split + 1) * likely, key_count);
#define FETCH(t, at, length)                                                               \
  for (int e = split * likely * length + id * 32; e < likely_end * length; e += GROUP * 32) { \
    __asm__ volatile("prefetch.global.L2 [%0];" : : "l"(ADDRESS(t, at + e)));              \
  }
  FETCH(k, keys_at, DEPTH)
  FETCH(v, values_at, VALUE_DEPTH)
#endif
  await_turn(baton);

#ifdef lengths_TYPE
  const long given_length = READ(lengths, batch * lengths_step);
#else
  const long given_length = key_count;
#endif
#ifdef NEW_KEY
  const long given_start = READ(starts, batch * starts_step);
  const int held_rows = COUNT_UP_TO(held, key_room);
  const int end_row = COUNT_UP_TO(end, key_room);
  // Each lies in another warp, so that their loads overlap.
#define SHIFTED(by) const int id = (get_local_id(0) + (by) * GROUP / 4) % GROUP;
  { SHIFTED(1) COMPUTE_ROW(NEW_KEY, key_head, DEPTH, new_key) }
  { SHIFTED(2) COMPUTE_ROW(NEW_VALUE, key_head, VALUE_DEPTH, new_value) }
#endif
  COMPUTE_ROW(QUERY, row, DEPTH, board)
  barrier(CLK_LOCAL_MEM_FENCE);

#ifdef NEW_KEY
  const int start =
      checked_start(ADDRESS(status, 0), check, given_start, held_rows, 1, end_row, true);
  if (start >= 0 && split == 0 && modulo(head, heads_per_key) == 0) {
#define APPEND(t, at, length, from)                                                \
  for (int e = id; e < (end_row - start) * (length / 4); e += GROUP) {             \
    WRITE4(t, at + start * length + 4 * e, e < length / 4 ? from[e] : (float4)0);  \
  }
    APPEND(k, keys_at, DEPTH, new_key)
    APPEND(v, values_at, VALUE_DEPTH, new_value)
  }
#else
  const int start = INT_MAX;
#endif
  const bool is_valid = given_length >= 0 && given_length <= key_count;
#ifdef lengths_TYPE
  if (!is_valid) {
    report(ADDRESS(status, 0), length_check, given_length, key_count, 0);
  }
#endif
  const int length = is_valid ? given_length : 0;
  const int after = max(length - queries.value, 0) + query + 1;
  const int last_end = IS_CAUSAL ? min(after, length) : length;
  const int first_begin = IS_CAUSAL && window >= 0 ? clamp(after - window, 0, last_end) : 0;
  const int share = quotient(last_end - first_begin + splits.value - 1, splits);
  const int begin = first_begin + split * share;
  const int stop = min(begin + share, last_end);

  float4 sums[VECTORS];
  EACH_VECTOR { sums[i] = 0; }
  float highest = -INFINITY;
  float total = 0;
  for (int first = begin; first < stop; first += SLOTS * STEP) {
    float4 keys[STEP][VECTORS], values[STEP][VECTORS];
#define LOAD_ROWS(t, at, length, fresh, to)                        \
  EACH_STEP EACH_VECTOR {                                          \
    const int key = first + step * SLOTS + slot;                   \
    const bool exists = key < stop && vector < length / 4;         \
    to[step][i] = 0;                                               \
    if (exists && key == start) {                                  \
      to[step][i] = fresh[vector];                                 \
    }                                                              \
    if (exists && key < start) {                                   \
      to[step][i] = READ4(t, at + key * length + 4 * vector);      \
    }                                                              \
  }
    LOAD_ROWS(k, keys_at, DEPTH, new_key, keys)
    LOAD_ROWS(v, values_at, VALUE_DEPTH, new_value, values)
    float scores[STEP] = {0};
    EACH_VECTOR {
      const float4 asked = vector < DEPTH / 4 ? board[vector] : (float4)0;
      EACH_STEP { scores[step] += dot(asked, keys[step][i]); }
    }
    sum_over_team(scores, STEP, LANES, IN_WARPS, work, GROUP);

    const float before = highest;
    EACH_STEP {
      const int key = first + step * SLOTS + slot;
      float score = scores[step] * scale;
      score = HAS_CAP ? cap * tanh(score / cap) : score;
#ifdef visible_TYPE
      score = FOR_KEY(visible, min(key, stop - 1)) ? score : fill;
#endif
#ifdef bias_TYPE
      score += FOR_KEY(bias, min(key, stop - 1));
#endif
      scores[step] = key < stop ? score : -INFINITY;
      highest = fmax(highest, scores[step]);
    }
    const float fading = weight_of(before, highest);
    total *= fading;
    EACH_VECTOR { sums[i] *= fading; }
    EACH_STEP {
      const float weight = weight_of(scores[step], highest);
      total += weight;
      EACH_VECTOR { sums[i] = mad((float4)weight, values[step][i], sums[i]); }
    }
  }

  if (!IN_WARPS) {
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  EACH_VECTOR {
    if (vector < VALUE_DEPTH / 4) {
      vstore4(sums[i], vector, work + slot * PARTIAL);
    }
  }
  if (lane == 0) {
    vstore2((float2)(highest, total), 0, work + slot * PARTIAL + VALUE_DEPTH);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int e = id; e < VALUE_DEPTH; e += GROUP) {
    float3 merged;
    MERGE(work, SLOTS, e, merged)
#ifdef partial_TYPE
    WRITE(partial, group * PARTIAL + e, merged.x);
    if (e == 0) {
      vstore2(merged.yz, 0, ADDRESS(partial, group * PARTIAL + VALUE_DEPTH));
    }
#else
#ifdef sinks_TYPE
    merged = with_sink(merged, READ(sinks, head));
#endif
    const float result = JOIN(mean_, ZEROED)(merged);
    finish(&result, row * VALUE_DEPTH + e, 0, ARGUMENTS);
#endif
  }
}

// Merges the partial results that bounded_attention.cl has left for the splits of each query.

INLINE void leg(int group, local float4* board, Baton baton, PARAMETERS) {
  await_turn(baton);
  const int index = group * GROUP + get_local_id(0);
  if (index < count) {
    const int row = index / VALUE_DEPTH;
    float3 merged;
    MERGE(ADDRESS(partial, row * splits.value * PARTIAL), splits.value, index % VALUE_DEPTH, merged)
#ifdef sinks_TYPE
    merged = with_sink(merged, READ(sinks, modulo(quotient(row, queries), heads)));
#endif
    const float result = JOIN(mean_, ZEROED)(merged);
    finish(&result, index, 0, ARGUMENTS);
  }
}

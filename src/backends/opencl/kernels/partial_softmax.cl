// A partial result of attention, over some of the keys, is PARTIAL floats: the VALUE_DEPTH weighted
// sums, the highest score, and the total of the weights, which are relative to that score.
//
//   ZEROED  none, empty or undefined, as op::ZeroedRows
#ifndef PARTIAL
#define PARTIAL (VALUE_DEPTH + 2)

// If all scores are -infinity, every weight is zero.
INLINE float weight_of(float score, float highest) {
  const float below = score - (highest == -INFINITY ? 0.0f : highest);
#if INLINE_PTX
  return fast_exp2(below * M_LOG2E_F);
#else
  return exp(below);
#endif
}

// Gives `merged` one element's sum, the highest score and the total, of `count` partial results.
#define MERGE(partials, count, element, merged)                                     \
  merged = (float3)(0, -INFINITY, 0);                                               \
  for (int i = 0; i < (count); ++i) {                                               \
    merged.y = fmax(merged.y, (partials)[i * PARTIAL + VALUE_DEPTH]);               \
  }                                                                                 \
  for (int i = 0; i < (count); ++i) {                                               \
    const float fading = weight_of((partials)[i * PARTIAL + VALUE_DEPTH], merged.y); \
    merged.x = mad((partials)[i * PARTIAL + (element)], fading, merged.x);          \
    merged.z = mad((partials)[i * PARTIAL + VALUE_DEPTH + 1], fading, merged.z);    \
  }

INLINE float3 with_sink(float3 merged, float sink) {
  const float highest = fmax(merged.y, sink);
  const float fading = weight_of(merged.y, highest);
  return (float3)(merged.x * fading, highest, merged.z * fading + weight_of(sink, highest));
}

INLINE float mean_none(float3 merged) { return merged.x / merged.z; }
INLINE float mean_empty(float3 merged) { return merged.z == 0 ? 0.0f : merged.x / merged.z; }
INLINE float mean_undefined(float3 merged) { return merged.z > 0 ? merged.x / merged.z : 0.0f; }
#endif

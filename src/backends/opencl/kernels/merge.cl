// One pass of a stable merge sort along the middle axis of [outer, size, inner], which keeps only
// the first k. No work-item waits for another: each counts the elements that come before its own.
//
// x is `lists` sorted lists, each of which stands for `span` elements of a line and holds the first
// `kept` of them. `fan_in` neighbouring lists become one in y, of `new_kept`.
//
//   LARGEST  1 for descending order. NaN counts as the largest.
//
// `places` and `new_places` say where in the line each element was. The first pass has no `places`.

INLINE bool is_above(x_TYPE a, x_TYPE b) { return a > b || (a != a && b == b); }

#define PRECEDES(a, b) (LARGEST ? is_above(a, b) : is_above(b, a))

// The last list may stand for fewer elements.
#define LENGTH_OF(list) min(kept.value, size - (list) * span)

KERNEL(merge) {
  UNPACK_NUMBERS
  const int index = get_global_id(0);
  if (index >= count) {
    return;
  }
  int outer = index;
  const int within = take(&outer, inner);
  const int position = take(&outer, kept);
  const int list = take(&outer, lists);
  if (position >= LENGTH_OF(list)) {
    return;
  }
  const x_TYPE own = READ(x, index);
  const int new_list = quotient(list, fan_in);
  const int end = min((new_list + 1) * fan_in.value, lists.value);

  int rank = position;
  for (int other = new_list * fan_in.value; other < end && rank < new_kept; ++other) {
    const int first = (outer * lists.value + other) * kept.value * inner.value + within;
    int before = 0;
    for (int limit = other == list ? 0 : LENGTH_OF(other); before < limit;) {
      const int middle = (before + limit) / 2;
      const x_TYPE value = READ(x, first + middle * inner.value);
      // Of equals, the one from the earlier list comes first.
      if (other < list ? !PRECEDES(own, value) : PRECEDES(value, own)) {
        before = middle + 1;
      } else {
        limit = middle;
      }
    }
    rank += before;
  }
  if (rank < new_kept) {
    const int to = ((outer * new_lists + new_list) * new_kept + rank) * inner.value + within;
    WRITE(y, to, own);
#ifdef places_TYPE
    WRITE(new_places, to, READ(places, index));
#else
    WRITE(new_places, to, list);
#endif
  }
}

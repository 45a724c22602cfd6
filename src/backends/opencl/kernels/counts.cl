// Checks the counts of rows that kernels read from tensors. See status.hpp for the words.
#ifndef HAS_COUNTS
#define HAS_COUNTS

INLINE void report(global int* status, int check, long value, int limit, int other_limit) {
  if (atomic_cmpxchg(status, 0, check) == 0) {
    status[1] = limit;
    status[2] = (int)value;
    status[3] = (int)(value >> 32);
    status[4] = other_limit;
  }
}

// An Append's start, or -1 if it must write nothing.
INLINE int checked_start(global int* status, int check, long start, int held, int added, int end,
                         bool is_in_place) {
  if (start < 0 || start > held || added > end - start) {
    report(status, check, start, held, end);
    return -1;
  }
  if (is_in_place && start < held && status[6] == 0) {
    atomic_xchg(status + 5, 1);
    return -1;
  }
  return start;
}

#define COUNT_UP_TO(t, most) ((int)clamp(READ(t, 0), -1L, (long)(most)))
#endif

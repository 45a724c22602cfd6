// Tells the host of numbers from tensors that a kernel cannot use.
#ifndef HAS_STATUS
#define HAS_STATUS

// The words of `Status`; see status.hpp.
enum {
  STATUS_CHECK, STATUS_LIMIT, STATUS_VALUE_LOW, STATUS_VALUE_HIGH, STATUS_OTHER_LIMIT,
  STATUS_WOULD_OVERWRITE, STATUS_MAY_OVERWRITE
};

INLINE void report(global int* status, int check, long value, int limit, int other_limit) {
  if (atomic_cmpxchg(status + STATUS_CHECK, 0, check) == 0) {
    status[STATUS_LIMIT] = limit;
    status[STATUS_VALUE_LOW] = (int)value;
    status[STATUS_VALUE_HIGH] = (int)(value >> 32);
    status[STATUS_OTHER_LIMIT] = other_limit;
  }
}

// An Append's start, or -1 if it must write nothing.
INLINE int checked_start(global int* status, int check, long start, int held, int added, int end,
                         bool is_in_place) {
  if (start < 0 || start > held || added > end - start) {
    report(status, check, start, held, end);
    return -1;
  }
  if (is_in_place && start < held && status[STATUS_MAY_OVERWRITE] == 0) {
    atomic_xchg(status + STATUS_WOULD_OVERWRITE, 1);
    return -1;
  }
  return start;
}

// The count of rows in a tensor t, which is -1 if it is negative.
#define COUNT_UP_TO(t, most) ((int)clamp(READ(t, 0), -1L, (long)(most)))
#endif

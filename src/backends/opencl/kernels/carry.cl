// Keeps long float sums exact.
//
// Each addition rounds at the size of the sum so far. So the error of a plain sum grows with its
// length, and after 2^24 equal terms the sum stops growing at all. A long sum therefore moves to a
// second variable after every CARRY_PERIOD terms. What that addition rounds off stays behind, and
// starts the next stretch: Kahan's summation, by stretches. The total is the two together.
//
// Kernels with a float sum take the macro LONG_SUMS, which is 0 where a plain sum is exact enough.

#define CARRY_PERIOD 256

// `type` is float or a vector of floats. Nothing stays behind from an infinite total.
#define CARRY(type, sum, carried)                               \
  do {                                                          \
    const type both = (carried) + (sum);                        \
    sum = isfinite(both) ? (sum) - (both - (carried)) : (type)0; \
    carried = both;                                             \
  } while (0)

// Follows the addition of the term with that number. It is nothing without LONG_SUMS, like TOTAL.
#define CARRY_AFTER(term, sum, carried) JOIN(CARRY_AFTER_, LONG_SUMS)(term, sum, carried)
#define CARRY_AFTER_0(term, sum, carried)
#define CARRY_AFTER_1(term, sum, carried)                \
  if ((uint)(term) % CARRY_PERIOD == CARRY_PERIOD - 1) { \
    CARRY(float, sum, carried);                          \
  }

#define TOTAL(sum, carried) (LONG_SUMS ? (sum) + (carried) : (sum))

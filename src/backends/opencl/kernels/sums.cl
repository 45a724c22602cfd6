// Sums of products.
//
//   SUM        their type
//   QUANTIZED  defined if x has a zero point, in `x_zero`; the weights have had theirs subtracted

// A program has this file a second time if its feeder has it too.
#undef MULTIPLY_ADD
#undef X_ZERO

#ifdef QUANTIZED
#define MULTIPLY_ADD(a, b, sum) ((sum) + (a) * (b))
#define X_ZERO ((SUM)READ(x_zero, 0))
#else
#define MULTIPLY_ADD(a, b, sum) mad(a, b, sum)
#define X_ZERO 0.0f
#endif

#define Sum4 VECTOR(SUM)
#define AS_SUM4(vector) JOIN(convert_, VECTOR(SUM))(vector)

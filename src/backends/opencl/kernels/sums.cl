// Sums of products, in the type SUM. With QUANTIZED, x has a zero point in `x_zero`, and the
// weights have had theirs subtracted.

#ifdef QUANTIZED
#define MULTIPLY_ADD(a, b, sum) ((sum) + (a) * (b))
#define X_ZERO ((SUM)READ(x_zero, 0))
#else
#define MULTIPLY_ADD(a, b, sum) mad(a, b, sum)
#define X_ZERO 0.0f
#endif

typedef VECTOR(SUM) Sum4;
#define AS_SUM4(vector) JOIN(convert_, VECTOR(SUM))(vector)

// The elementwise ops that epilogues are made of.

// a / b, correctly rounded. OpenCL allows its own division an error of 2.5 ulp.
INLINE float exact_divide(float a, float b) {
  const float rough = a / b;
  const float near = fma(fma(-rough, b, a), 1.0f / b, rough);
  if (!isnormal(near)) {
    return rough;
  }
  const float rest = fma(-near, b, a);
  const float other = as_float(as_int(near) + ((rest > 0) == (a > 0) ? 1 : -1));
  return fabs(fma(-other, b, a)) < fabs(rest) ? other : near;
}

// The bounds are measured from the zero point.
INLINE int requantize(float value, float low, float high, int zero_point) {
  return convert_int_rte(value > low ? fmin(value, high) : low) + zero_point;
}

INLINE float quantize(float x, float scale, float zero_point) {
  const float steps = rint(exact_divide(x, scale));
  return (isnan(steps) ? 0.0f : steps) + zero_point;
}

// Unlike the built-in clamp, it keeps NaN.
INLINE float bounded(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

// Beside tensor cores, an exact activation can take as long as the product before it. Where the
// result is stored as a half, these cheaper forms lose less than that does.
#if INLINE_PTX
#define BY_FORM(name) JOIN(name##_for_, y_FORM)

INLINE float sigmoid_for_half(float x) { return fast_reciprocal(1.0f + fast_exp2(x * -M_LOG2E_F)); }

// The normal distribution's integral, as the sigmoid of an odd polynomial. It is a minimax fit,
// which keeps GELU within 2e-5. Past the bound the sigmoid is 0 or 1, and the polynomial would turn
// round.
INLINE float normal_integral_for_half(float x) {
  const float square = fmin(x * x, 36.0f);
  const float slope = mad(mad(mad(2.48363805e-5f, square, 7.36061148e-4f), square, -0.105982727f),
                          square, -2.30164716f);
  return fast_reciprocal(1.0f + fast_exp2(x * slope));
}
#else
#define BY_FORM(name) name##_for_plain
#endif

#define sigmoid_for_plain(x) (1.0f / (1.0f + exp(-x)))
#define gelu_for_plain(x) (0.5f * x * (1.0f + erf(x * M_SQRT1_2_F)))
#define gelu_for_half(x) (x * normal_integral_for_half(x))

// The float ops, by the names of UnaryKind and BinaryKind. Those that are missing are built in.
#define op_abs(x) fabs(x)
#define op_negate(x) (-(x))
#define op_sign(x) (x == 0 || isnan(x) ? x : copysign(1.0f, x))
#define op_round(x) rint(x)
#define op_reciprocal(x) (1.0f / x)
#define op_is_nan(x) (isnan(x) != 0)
#define op_clamp(x, low, high) bounded(x, low, high)
#define op_leaky_relu(x, alpha) (x < 0 ? alpha * x : x)
#define op_elu(x, alpha) (x < 0 ? alpha * expm1(x) : x)
#define op_softplus(x) (fmax(x, 0.0f) + log1p(exp(-fabs(x))))
#define op_sigmoid(x) BY_FORM(sigmoid)(x)
#define op_silu(x) (x * op_sigmoid(x))
#define op_hard_sigmoid(x, alpha, beta) bounded(alpha * x + beta, 0.0f, 1.0f)
#define op_hard_swish(x) (x * bounded(x * (1.0f / 6) + 0.5f, 0.0f, 1.0f))
#define op_gelu(x) BY_FORM(gelu)(x)
#define op_gelu_tanh(x) (0.5f * x * (1.0f + tanh(0.7978845608f * (x + 0.044715f * x * x * x))))

// Results that are whole numbers must come out so, since models go on to truncate them.
#define op_divide(a, b) exact_divide(a, b)
#define op_floor_divide(a, b) floor(exact_divide(a, b))
#define op_remainder(a, b) fmod(a, b)
#define op_modulo(a, b) (fmod(a, b) != 0 && (a < 0) != (b < 0) ? fmod(a, b) + b : fmod(a, b))
#define op_power(a, b) pow(a, b)
#define op_atan2(a, b) atan2(a, b)

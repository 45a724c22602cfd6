#include "backends/cpu/kernels/elementwise.hpp"

#include <cmath>

#include "backends/cpu/kernels/simd_circular.hpp"
#include "backends/cpu/kernels/simd_logarithm.hpp"
#include "backends/cpu/kernels/simd_math.hpp"

namespace ulna::cpu {
namespace {

using op::BinaryKind;
using op::UnaryKind;

ULNA_INLINE F32 round_half_even(F32 x) {
  // From 2^23 on, floats are integers.
  const F32 rounded = with_sign_of((abs(x) + 0x1p23F) - 0x1p23F, x);
  return abs(x) < 0x1p23F ? rounded : x;
}

ULNA_INLINE F32 floor(F32 x) {
  const F32 rounded = round_half_even(x);
  return rounded > x ? rounded - 1.0F : rounded;
}

ULNA_INLINE F32 unit_clamp(F32 x) { return clamp(x, F32{}, splat(1.0F)); }

/// Each lambda has a type of its own, and so gets a loop of its own.
template <class Function>
ElementwiseKernels::Unary map(Function) {
  return [](const float* x, float* y, int64_t size, float alpha, float beta) {
    for_each_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA {
      if constexpr (std::is_invocable_v<Function, F32>) {
        store(y + i, Function()(load(x + i, count)), count);
      } else {
        store(y + i, Function()(load(x + i, count), splat(alpha), splat(beta)), count);
      }
    });
  };
}

/// For functions that are too rare in models to deserve a polynomial.
template <float (*function)(float)>
void map_lanes(const float* x, float* y, int64_t size, float, float) {
  for (int64_t i = 0; i < size; ++i) {
    y[i] = function(x[i]);
  }
}

[[gnu::noinline]] F32 with_far_angles(F32 result, F32 angle, float (*function)(float)) {
  for (int lane = 0; lane < lanes; ++lane) {
    if (!(__builtin_fabsf(angle[lane]) <= QuarterTurns::largest_angle)) {
      result[lane] = function(angle[lane]);
    }
  }
  return result;
}

/// The C library's function takes the angles that are too large for `QuarterTurns`, and NaN.
ULNA_INLINE F32 for_any_angle(F32 result, F32 angle, float (*function)(float)) {
  const bool all_near = sum_of_lanes(abs(angle) <= QuarterTurns::largest_angle) == -lanes;
  return all_near ? result : with_far_angles(result, angle, function);
}

ElementwiseKernels::Unary unary_kernel(UnaryKind kind) {
  switch (kind) {
    case UnaryKind::abs:
      return map([](F32 x) ULNA_LAMBDA { return abs(x); });
    case UnaryKind::negate:
      return map([](F32 x) ULNA_LAMBDA { return -x; });
    case UnaryKind::floor:
      return map([](F32 x) ULNA_LAMBDA { return floor(x); });
    case UnaryKind::ceil:
      return map([](F32 x) ULNA_LAMBDA { return -floor(-x); });
    case UnaryKind::round:
      return map([](F32 x) ULNA_LAMBDA { return round_half_even(x); });
    case UnaryKind::reciprocal:
      return map([](F32 x) ULNA_LAMBDA { return 1.0F / x; });
    case UnaryKind::sqrt:
      return map([](F32 x) ULNA_LAMBDA { return sqrt(x); });
    case UnaryKind::rsqrt:
      return map([](F32 x) ULNA_LAMBDA { return 1.0F / sqrt(x); });
    case UnaryKind::exp:
      return map([](F32 x) ULNA_LAMBDA { return exp(x); });
    case UnaryKind::erf:
      return map([](F32 x) ULNA_LAMBDA { return erf(x); });
    case UnaryKind::tanh:
      return map([](F32 x) ULNA_LAMBDA { return tanh(x); });
    case UnaryKind::sigmoid:
      return map([](F32 x) ULNA_LAMBDA { return sigmoid(x); });
    case UnaryKind::silu:
      return map([](F32 x) ULNA_LAMBDA { return silu(x); });
    case UnaryKind::gelu:
      return map([](F32 x) ULNA_LAMBDA { return gelu(x); });
    case UnaryKind::gelu_tanh:
      return map([](F32 x) ULNA_LAMBDA { return gelu_tanh(x); });
    case UnaryKind::hard_swish:
      return map([](F32 x)
                     ULNA_LAMBDA { return x * unit_clamp(fma(x, splat(1.0F / 6), splat(0.5F))); });
    case UnaryKind::hard_sigmoid:
      return map([](F32 x, F32 slope, F32 offset)
                     ULNA_LAMBDA { return unit_clamp(fma(x, slope, offset)); });
    case UnaryKind::clamp:
      return map([](F32 x, F32 low, F32 high) ULNA_LAMBDA { return clamp(x, low, high); });
    case UnaryKind::leaky_relu:
      return map([](F32 x, F32 slope, F32) ULNA_LAMBDA { return x < 0.0F ? x * slope : x; });
    case UnaryKind::elu:
      return map([](F32 x, F32 scale, F32)
                     ULNA_LAMBDA { return x < 0.0F ? scale * exp_minus_one(x) : x; });
    case UnaryKind::sign:
      return map([](F32 x)
                     ULNA_LAMBDA { return abs(x) > 0.0F ? with_sign_of(splat(1.0F), x) : x; });
    case UnaryKind::log:
      return map([](F32 x) ULNA_LAMBDA { return log(x); });
    case UnaryKind::softplus:
      return map([](F32 x) ULNA_LAMBDA { return softplus(x); });
    case UnaryKind::sin:
      return map([](F32 x) ULNA_LAMBDA { return for_any_angle(QuarterTurns(x).sin(), x, sinf); });
    case UnaryKind::cos:
      return map([](F32 x) ULNA_LAMBDA { return for_any_angle(QuarterTurns(x).cos(), x, cosf); });
    case UnaryKind::atan:
      return map([](F32 x) ULNA_LAMBDA { return atan(x); });
    case UnaryKind::tan:
      return map_lanes<tanf>;
    case UnaryKind::asin:
      return map_lanes<asinf>;
    case UnaryKind::acos:
      return map_lanes<acosf>;
    case UnaryKind::sinh:
      return map_lanes<sinhf>;
    case UnaryKind::cosh:
      return map_lanes<coshf>;
    case UnaryKind::asinh:
      return map_lanes<asinhf>;
    case UnaryKind::acosh:
      return map_lanes<acoshf>;
    case UnaryKind::atanh:
      return map_lanes<atanhf>;
    default:
      return nullptr;
  }
}

template <class Function, bool RepeatA, bool RepeatB>
void combine_rows(BlockOperand a, BlockOperand b, float* y, int64_t y_row_stride, int64_t rows,
                  int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const F32 first_a = splat(*a.data);
    const F32 first_b = splat(*b.data);
    for_each_vector(columns, [&](int64_t i, auto count) ULNA_LAMBDA {
      const F32 left = RepeatA ? first_a : load(a.data + i, count);
      const F32 right = RepeatB ? first_b : load(b.data + i, count);
      store(y + i, Function()(left, right), count);
    });
    a.data += a.row_stride;
    b.data += b.row_stride;
    y += y_row_stride;
  }
}

/// Both operands repeat only in rows of one element, where it makes no difference.
template <class Function>
ElementwiseKernels::Binary combine(Function) {
  return
      [](BlockOperand a, BlockOperand b, float* y, int64_t stride, int64_t rows, int64_t columns) {
        if (b.repeats_in_row) {
          combine_rows<Function, false, true>(a, b, y, stride, rows, columns);
        } else if (a.repeats_in_row) {
          combine_rows<Function, true, false>(a, b, y, stride, rows, columns);
        } else {
          combine_rows<Function, false, false>(a, b, y, stride, rows, columns);
        }
      };
}

template <float (*function)(float, float)>
void combine_lanes(BlockOperand a, BlockOperand b, float* y, int64_t y_row_stride, int64_t rows,
                   int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) {
      y[row * y_row_stride + i] = function(a.data[row * a.row_stride + (a.repeats_in_row ? 0 : i)],
                                           b.data[row * b.row_stride + (b.repeats_in_row ? 0 : i)]);
    }
  }
}

/// Like fmodf, which goes bit by bit. While the quotient is short, float64 has the exact answer.
float float_remainder(float a, float b) {
  const double quotient = static_cast<double>(a) / b;
  if (__builtin_fabs(quotient) < 0x1p24 && __builtin_isfinite(b)) {
    const double rest = a - static_cast<int32_t>(quotient) * static_cast<double>(b);
    return __builtin_copysignf(static_cast<float>(rest), a);
  }
  return fmodf(a, b);
}

float float_modulo(float a, float b) {
  const float rest = float_remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

float floor_of_quotient(float a, float b) {
  return static_cast<float>(__builtin_floor(static_cast<double>(a) / b));
}

ULNA_INLINE F32 nan_if_first_is(F32 first, F32 value) {
  return first >= -__builtin_inff() ? value : first;
}

ElementwiseKernels::Binary binary_kernel(BinaryKind kind) {
  switch (kind) {
    case BinaryKind::add:
      return combine([](F32 a, F32 b) ULNA_LAMBDA { return a + b; });
    case BinaryKind::subtract:
      return combine([](F32 a, F32 b) ULNA_LAMBDA { return a - b; });
    case BinaryKind::multiply:
      return combine([](F32 a, F32 b) ULNA_LAMBDA { return a * b; });
    case BinaryKind::divide:
      return combine([](F32 a, F32 b) ULNA_LAMBDA { return a / b; });
    case BinaryKind::minimum:
      return combine([](F32 a, F32 b) ULNA_LAMBDA { return nan_if_first_is(a, min(a, b)); });
    case BinaryKind::maximum:
      return combine([](F32 a, F32 b) ULNA_LAMBDA { return nan_if_first_is(a, max(a, b)); });
    case BinaryKind::prelu:
      return combine([](F32 a, F32 b) ULNA_LAMBDA { return a < 0.0F ? a * b : a; });
    case BinaryKind::power:
      return combine_lanes<powf>;
    case BinaryKind::atan2:
      return combine_lanes<atan2f>;
    case BinaryKind::remainder:
      return combine_lanes<float_remainder>;
    case BinaryKind::modulo:
      return combine_lanes<float_modulo>;
    case BinaryKind::floor_divide:
      return combine_lanes<floor_of_quotient>;
    default:
      return nullptr;
  }
}

void affine(AffineBlock block) {
  const F32 low = splat(block.low);
  const F32 high = splat(block.high);
  for (int64_t row = 0; row < block.rows; ++row) {
    const float* x = block.x.data + row * block.x.row_stride;
    float* y = block.y + row * block.y_row_stride;
    for_each_vector(block.columns, [&](int64_t i, auto count) ULNA_LAMBDA {
      const F32 shift = block.shift == nullptr ? F32{} : load(block.shift + i, count);
      const F32 result = fma(load(x + i, count), load(block.scale + i, count), shift);
      store(y + i, clamp(result, low, high), count);
    });
  }
}

}  // namespace

template <Isa>
const ElementwiseKernels& ElementwiseKernels::of() {
  static constexpr ElementwiseKernels kernels{unary_kernel, binary_kernel, cpu::affine};
  return kernels;
}

template const ElementwiseKernels& ElementwiseKernels::of<this_isa>();

}  // namespace ulna::cpu

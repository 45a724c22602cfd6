#include "backends/cpu/kernels/elementwise.hpp"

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
template <class Function>
ElementwiseKernels::Unary map_lanes(Function) {
  return [](const float* x, float* y, int64_t size, float, float) {
    for (int64_t i = 0; i < size; ++i) {
      y[i] = Function()(x[i]);
    }
  };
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
    case UnaryKind::log:
      return map_lanes([](float x) { return __builtin_logf(x); });
    case UnaryKind::sin:
      return map_lanes([](float x) { return __builtin_sinf(x); });
    case UnaryKind::cos:
      return map_lanes([](float x) { return __builtin_cosf(x); });
    case UnaryKind::softplus:
      return map_lanes([](float x) { return x > 20 ? x : __builtin_log1pf(__builtin_expf(x)); });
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
      return combine([](F32 a, F32 b) ULNA_LAMBDA {
        for (int lane = 0; lane < lanes; ++lane) {
          a[lane] = __builtin_powf(a[lane], b[lane]);
        }
        return a;
      });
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

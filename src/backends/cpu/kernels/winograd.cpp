#include "backends/cpu/kernels/winograd.hpp"

#include "backends/cpu/kernels/simd_epilogue.hpp"

namespace ulna::cpu {
namespace {

ULNA_INLINE F32 add_scaled(F32 x, float scale, F32 y) { return fma(splat(scale), y, x); }

/// Evaluates at 0, 1, -1 and infinity.
struct Tile2 {
  static constexpr int size = 2;

  ULNA_INLINE static void input(const F32 (&d)[4], F32 (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[1] - d[3];
  }

  ULNA_INLINE static void weights(const F32 (&g)[3], F32 (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * 0.5F;
    u[2] = (g[0] + g[2] - g[1]) * 0.5F;
    u[3] = g[2];
  }

  ULNA_INLINE static void output(const F32 (&m)[4], F32 (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] - m[3];
  }
};

/// Evaluates at 0, +-a, +-b and infinity. With a = 1 / sqrt(2) and b = sqrt(2) the rounding error
/// is a few times smaller than with the usual 1 and 2.
struct Tile4 {
  static constexpr int size = 4;
  static constexpr float a = 0.707106781F;
  static constexpr float b = 1.41421356F;

  ULNA_INLINE static void input(const F32 (&d)[6], F32 (&v)[6]) {
    const F32 even_a = add_scaled(d[4], -2, d[2]);
    const F32 odd_a = add_scaled(d[3], -2, d[1]);
    const F32 even_b = add_scaled(d[4], -0.5F, d[2]);
    const F32 odd_b = add_scaled(d[3], -0.5F, d[1]);
    v[0] = add_scaled(d[0] + d[4], -2.5F, d[2]);
    v[1] = add_scaled(even_a, a, odd_a);
    v[2] = add_scaled(even_a, -a, odd_a);
    v[3] = add_scaled(even_b, b, odd_b);
    v[4] = add_scaled(even_b, -b, odd_b);
    v[5] = add_scaled(d[1] + d[5], -2.5F, d[3]);
  }

  ULNA_INLINE static void weights(const F32 (&g)[3], F32 (&u)[6]) {
    const F32 even_a = add_scaled(g[0], 0.5F, g[2]);
    const F32 even_b = add_scaled(g[0], 2, g[2]);
    u[0] = g[0];
    u[1] = add_scaled(even_a, a, g[1]) * (-2.0F / 3);
    u[2] = add_scaled(even_a, -a, g[1]) * (-2.0F / 3);
    u[3] = add_scaled(even_b, b, g[1]) * (1.0F / 6);
    u[4] = add_scaled(even_b, -b, g[1]) * (1.0F / 6);
    u[5] = g[2];
  }

  ULNA_INLINE static void output(const F32 (&m)[6], F32 (&y)[4]) {
    const F32 even_a = m[1] + m[2];
    const F32 odd_a = (m[1] - m[2]) * a;
    const F32 even_b = m[3] + m[4];
    const F32 odd_b = (m[3] - m[4]) * b;
    y[0] = m[0] + even_a + even_b;
    y[1] = odd_a + odd_b;
    y[2] = add_scaled(even_a * 0.5F, 2, even_b);
    y[3] = add_scaled(add_scaled(m[5], 0.5F, odd_a), 2, odd_b);
  }
};

/// Applies a transform from `In` values to `Out` down the columns of a square, then along its rows.
template <int In, int Out, class Transform, class Load, class StoreRow>
ULNA_INLINE void transform_square(const Transform& transform, const Load& load_at,
                                  const StoreRow& store_row) {
  F32 half[Out][In];
  ULNA_UNROLL
  for (int x = 0; x < In; ++x) {
    F32 column[In];
    F32 result[Out];
    ULNA_UNROLL
    for (int y = 0; y < In; ++y) {
      column[y] = load_at(y, x);
    }
    transform(column, result);
    ULNA_UNROLL
    for (int y = 0; y < Out; ++y) {
      half[y][x] = result[y];
    }
  }
  for (int y = 0; y < Out; ++y) {
    F32 result[Out];
    transform(half[y], result);
    store_row(y, result);
  }
}

template <int Points>
ULNA_INLINE void store_points(const F32 (&row)[Points], float* points, int64_t stride, int count) {
  ULNA_UNROLL
  for (int x = 0; x < Points; ++x) {
    store(points + x * stride, row[x], count);
  }
}

template <class Tile>
void transform_input(const WinogradKernels::Window& at, float* points, int64_t point_stride) {
  constexpr int n = Tile::size + 2;
  const WinogradKernels::Window window = at;
  for_each_vector(window.channels, [&](int64_t channel, auto count) ULNA_LAMBDA {
    transform_square<n, n>(
        [](const auto& in, auto& out) ULNA_LAMBDA { Tile::input(in, out); },
        [&](int y, int x) ULNA_LAMBDA {
          const bool inside = y >= window.first_row && y < window.end_row &&
                              x >= window.first_column && x < window.end_column;
          const int64_t offset = y * window.line_stride + x * window.channels + channel;
          return inside ? load(window.corner + offset, count) : F32{};
        },
        [&](int y, const auto& row) ULNA_LAMBDA {
          store_points(row, points + y * n * point_stride + channel, point_stride, count);
        });
  });
}

template <class Tile, int Row>
void transform_weight_row(const float* taps, int64_t count, float* points, int64_t point_stride) {
  constexpr int n = Tile::size + 2;
  for (int64_t i = 0; i < count; i += lanes) {
    F32 half[3];
    ULNA_UNROLL
    for (int x = 0; x < 3; ++x) {
      const float* top = taps + x * count + i;
      F32 column[n];
      Tile::weights({load(top), load(top + 3 * count), load(top + 6 * count)}, column);
      half[x] = column[Row];
    }
    F32 row[n];
    Tile::weights(half, row);
    store_points(row, points + i, point_stride, lanes);
  }
}

/// With the row as a constant, the compiler drops the work for all the others.
template <class Tile, int Row = 0>
void transform_weights(const float* taps, int64_t count, int64_t row, float* points,
                       int64_t point_stride) {
  if (row == Row) {
    transform_weight_row<Tile, Row>(taps, count, points, point_stride);
  } else if constexpr (Row <= Tile::size) {
    transform_weights<Tile, Row + 1>(taps, count, row, points, point_stride);
  }
}

template <class Tile>
void transform_output(const float* points, int64_t point_stride,
                      const WinogradKernels::Extent& extent, const TileEpilogue& epilogue) {
  constexpr int n = Tile::size + 2;
  for_each_vector(extent.channels, [&](int64_t channel, auto count) ULNA_LAMBDA {
    const F32 bias = load(static_cast<const float*>(epilogue.bias) + channel);
    transform_square<n, Tile::size>(
        [](const auto& in, auto& out) ULNA_LAMBDA { Tile::output(in, out); },
        [&](int y, int x)
            ULNA_LAMBDA { return load(points + (y * n + x) * point_stride + channel, count); },
        [&](int y, const auto& row) ULNA_LAMBDA {
          F32 sums[Tile::size][1];
          ULNA_UNROLL
          for (int x = 0; x < Tile::size; ++x) {
            sums[x][0] = row[x] + bias;
          }
          if (y < extent.rows) {
            finish_real(sums, epilogue, {y * extent.width, channel, extent.columns, count});
          }
        });
  });
}

template <class Tile>
constexpr WinogradKernels::Transforms transforms{Tile::size, transform_input<Tile>,
                                                 transform_weights<Tile>, transform_output<Tile>};

}  // namespace

template <Isa>
const WinogradKernels& WinogradKernels::of() {
  static constexpr WinogradKernels kernels{transforms<Tile2>, transforms<Tile4>};
  return kernels;
}

template const WinogradKernels& WinogradKernels::of<this_isa>();

}  // namespace ulna::cpu

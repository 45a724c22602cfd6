// The transforms of Winograd's convolution. products/winograd_layer.cpp has the overview.
//
// Each `Tile` gives them in one dimension: `input` is B^T, `weights` is G and `output` is A^T, and
// `taps` undoes G. The lanes hold channels, so a transform is the same few sums on whole vectors.

#include "backends/cpu/kernels/winograd.hpp"

#include "backends/cpu/kernels/simd_epilogue.hpp"

namespace ulna::cpu {
namespace {

ULNA_INLINE F32 add_scaled(F32 x, float scale, F32 y) { return fma(splat(scale), y, x); }

/// Evaluates at 0, 1, -1 and infinity.
struct Tile2 {
  static constexpr int size = 2;
  /// y[0] is made without d[3], and y[1] without d[0].
  static constexpr bool keeps_to_windows = true;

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

  ULNA_INLINE static void taps(const F32 (&u)[4], F32 (&g)[3]) {
    g[0] = u[0];
    g[1] = u[1] - u[2];
    g[2] = u[3];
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
  /// Each of d[1] to d[4] enters every output, and leaves again only as far as rounding lets it.
  static constexpr bool keeps_to_windows = false;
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

  ULNA_INLINE static void taps(const F32 (&u)[6], F32 (&g)[3]) {
    g[0] = u[0];
    g[1] = (u[3] - u[4]) * (3 / b);
    g[2] = u[5];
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

using Window = WinogradKernels::Window;

ULNA_INLINE bool is_inside(const Window& window, int y, int x) {
  return y >= window.first_row && y < window.end_row && x >= window.first_column &&
         x < window.end_column;
}

ULNA_INLINE const float* pixel_at(const Window& window, int y, int x) {
  return window.corner + y * window.line_stride + x * window.channels;
}

/// The sum of the squares.
float energy_of(const float* values, int64_t size) {
  F32 energy{};
  for_each_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA {
    const F32 value = load(values + i, count);
    energy = fma(value, value, energy);
  });
  return sum_of_lanes(energy);
}

/// Squares overflow long before a transform does.
ULNA_INLINE bool is_finite(float energy) { return energy < __builtin_inff(); }

bool is_transformable(const float* values, int64_t count) {
  return is_finite(energy_of(values, count));
}

/// The most energy that a tile's input may have, as a multiple of that in any one output's window.
/// F(4, 3) puts an error of up to 5e-6 times its root into an output, relative to that window's
/// usual result. An even tile has 4, and those of ResNet-50 on photos stay under 25.
constexpr float most_contrast = 128;

template <class Tile>
[[gnu::noinline]] bool has_faint_window(const Window& window, float least_energy) {
  constexpr int n = Tile::size + 2;
  float energies[n][n];
  for (int y = 0; y < n; ++y) {
    for (int x = 0; x < n; ++x) {
      energies[y][x] =
          is_inside(window, y, x) ? energy_of(pixel_at(window, y, x), window.channels) : 0;
    }
  }
  for (int y = 0; y < window.output_rows; ++y) {
    for (int x = 0; x < window.output_columns; ++x) {
      float energy = 0;
      for (int row = y; row < y + 3; ++row) {
        energy += energies[row][x] + energies[row][x + 1] + energies[row][x + 2];
      }
      if (energy < least_energy) {
        return true;
      }
    }
  }
  return false;
}

/// Judges a tile from the pixels that its transform loads anyway, for one multiply-add each.
template <class Tile>
class TileJudge {
 public:
  ULNA_INLINE void see(int y, int x, F32 pixel) {
    const bool is_central = !Tile::keeps_to_windows && y / 2 == 1 && x / 2 == 1;
    F32& energy = is_central ? central_[y % 2 * 2 + x % 2] : others_[y % 2];
    energy = fma(pixel, pixel, energy);
  }

  ULNA_INLINE bool accepts(const Window& window) const {
    const F32 central = (central_[0] + central_[1]) + (central_[2] + central_[3]);
    const float total = sum_of_lanes(others_[0] + others_[1] + central);
    if (Tile::keeps_to_windows || !is_finite(total)) {
      return is_finite(total);
    }
    // Every window holds one of the four central pixels, and that alone is nearly always enough.
    const float least_energy = total * (1 / most_contrast);
    bool is_even = true;
    ULNA_UNROLL
    for (const F32 energy : central_) {
      is_even &= sum_of_lanes(energy) >= least_energy;
    }
    return is_even || !has_faint_window<Tile>(window, least_energy);
  }

 private:
  F32 central_[4] = {};
  /// Two sums, so that neither waits long for itself.
  F32 others_[2] = {};
};

[[gnu::noinline]] void copy_window(const Window& window, int side, float* pixels,
                                   int64_t pixel_stride) {
  const auto bytes = window.channels * sizeof(float);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x, pixels += pixel_stride) {
      if (is_inside(window, y, x)) {
        __builtin_memcpy(pixels, pixel_at(window, y, x), bytes);
      } else {
        __builtin_memset(pixels, 0, bytes);
      }
    }
  }
}

/// Returns whether the points are fit to use. Most windows are whole, and need no test of a pixel.
template <class Tile, bool IsWhole>
bool transform_window(const Window& at, float* points, int64_t point_stride) {
  constexpr int n = Tile::size + 2;
  const Window window = at;
  TileJudge<Tile> judge;
  for_each_vector(window.channels, [&](int64_t channel, auto count) ULNA_LAMBDA {
    transform_square<n, n>(
        [](const auto& in, auto& out) ULNA_LAMBDA { Tile::input(in, out); },
        [&](int y, int x) ULNA_LAMBDA {
          const bool is_real = IsWhole || is_inside(window, y, x);
          const F32 pixel = is_real ? load(pixel_at(window, y, x) + channel, count) : F32{};
          judge.see(y, x, pixel);
          return pixel;
        },
        [&](int y, const auto& row) ULNA_LAMBDA {
          store_points(row, points + y * n * point_stride + channel, point_stride, count);
        });
  });
  return judge.accepts(at);
}

template <class Tile>
bool transform_input(const Window& window, float* points, int64_t point_stride) {
  constexpr int n = Tile::size + 2;
  const bool is_whole = is_inside(window, 0, 0) && is_inside(window, n - 1, n - 1);
  const auto transform = is_whole ? transform_window<Tile, true> : transform_window<Tile, false>;
  if (transform(window, points, point_stride)) [[likely]] {
    return true;
  }
  copy_window(window, n, points, point_stride);
  return false;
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

/// The taps of the kernels at one offset in a panel's planes. Keeping them beside the points would
/// take up to 56% more memory, so they are worked out again, to within the points' rounding.
template <class Tile>
ULNA_INLINE void load_taps(const WinogradKernels::Panel& panel, int64_t offset, F32 (&taps)[9]) {
  constexpr int n = Tile::size + 2;
  const auto plane = [&](int index) ULNA_LAMBDA {
    return load(panel.planes + index * panel.input_channels * panel.columns + offset);
  };
  if (panel.holds_taps) {
    ULNA_UNROLL
    for (int t = 0; t < 9; ++t) {
      taps[t] = plane(t);
    }
    return;
  }
  F32 magnitude{};
  transform_square<n, 3>([](const auto& in, auto& out) ULNA_LAMBDA { Tile::taps(in, out); },
                         [&](int y, int x) ULNA_LAMBDA { return plane(y * n + x); },
                         [&](int y, const auto& row) ULNA_LAMBDA {
                           ULNA_UNROLL
                           for (int x = 0; x < 3; ++x) {
                             taps[y * 3 + x] = row[x];
                             magnitude += abs(row[x]);
                           }
                         });
  // A zero comes back as zero by itself, except in the centre, where the others' rounding remains.
  constexpr float rounding = 0x1p-22F;
  taps[4] = abs(taps[4]) < rounding * magnitude ? F32{} : taps[4];
}

template <class Tile>
void convolve_directly(const float* pixels, int64_t pixel_stride,
                       const WinogradKernels::Panel& panel, const WinogradKernels::Extent& extent,
                       const TileEpilogue& epilogue) {
  constexpr int n = Tile::size + 2;
  for (int64_t column = 0; column < extent.channels; column += lanes) {
    F32 sums[Tile::size][Tile::size][1] = {};
    for (int64_t channel = 0; channel < panel.input_channels; ++channel) {
      F32 taps[9];
      load_taps<Tile>(panel, channel * panel.columns + column, taps);
      for (int y = 0; y < extent.rows; ++y) {
        const float* line = pixels + y * n * pixel_stride + channel;
        ULNA_UNROLL
        for (int x = 0; x < Tile::size; ++x) {
          F32 sum{};
          ULNA_UNROLL
          for (int t = 0; t < 9; ++t) {
            sum = add_scaled(sum, line[(t / 3 * n + t % 3 + x) * pixel_stride], taps[t]);
          }
          sums[y][x][0] += sum;
        }
      }
    }
    const int count =
        static_cast<int>(extent.channels - column < lanes ? extent.channels - column : lanes);
    for (int y = 0; y < extent.rows; ++y) {
      for (auto& sum : sums[y]) {
        sum[0] += load(static_cast<const float*>(epilogue.bias) + column);
      }
      finish_real(sums[y], epilogue, {y * extent.width, column, extent.columns, count});
    }
  }
}

template <class Tile>
constexpr WinogradKernels::Transforms transforms{Tile::size, transform_input<Tile>,
                                                 transform_weights<Tile>, transform_output<Tile>,
                                                 convolve_directly<Tile>};

}  // namespace

template <Isa>
const WinogradKernels& WinogradKernels::of() {
  static constexpr WinogradKernels kernels{transforms<Tile2>, transforms<Tile4>,
                                           cpu::is_transformable};
  return kernels;
}

template const WinogradKernels& WinogradKernels::of<this_isa>();

}  // namespace ulna::cpu

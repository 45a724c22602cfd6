// Depthwise convolution, pools and arithmetic on tensors that are held as halves. The convolution
// has the loops of depthwise.cpp, with twice the channels in a vector.

#include "backends/cpu/kernels/halves.hpp"

#include "backends/cpu/kernels/simd_halves.hpp"

namespace ulna::cpu {

#ifdef ULNA_ISA_NEON
namespace {

/// Enough sums to cover the latency of two multiply-add units.
constexpr int half_tile_pixels = 8;

using HalfSums = F16[half_tile_pixels];

/// Some neighbouring output pixels of a line.
struct HalfTile {
  int pixels;
  /// The input column under the first tap of the first pixel.
  int64_t first_column;
  /// Bit j says that the tile reads column first_column + j, if its window has a fixed width.
  uint32_t inside;
};

/// A window row whose width and stride are known, for a whole vector of channels. Each input is
/// loaded once for all the outputs that it reaches.
template <int Width, int Stride>
struct FixedHalfRow {
  ULNA_INLINE static void add(HalfSums& sums, const HalfDepthwiseArgs& args, const HalfTile& tile,
                              const uint16_t* line, const uint16_t* weights, int) {
    F16 taps[Width];
    ULNA_UNROLL
    for (int k = 0; k < Width; ++k) {
      taps[k] = load_halves(weights + k * args.weight_stride);
    }
    constexpr uint32_t all_inside = (1U << reach) - 1;
    if (tile.inside == all_inside) {
      add_columns<true>(sums, taps, line, tile.first_column, args.pixel_stride, all_inside);
    } else {
      add_columns<false>(sums, taps, line, tile.first_column, args.pixel_stride, tile.inside);
    }
  }

 private:
  static constexpr int reach = (half_tile_pixels - 1) * Stride + Width;

  template <bool AllInside>
  ULNA_INLINE static void add_columns(HalfSums& sums, const F16 (&taps)[Width],
                                      const uint16_t* line, int64_t first_column, int64_t stride,
                                      uint32_t inside) {
    const uint16_t* pixel = line + first_column * stride;
    ULNA_UNROLL
    for (int j = 0; j < reach; ++j) {
      // Or g++ would work out every column's address and bit in advance, for each tile.
      asm volatile("" : "+r"(pixel), "+r"(inside));
      if (AllInside || (inside >> j & 1) != 0) [[likely]] {
        const F16 input = load_halves(pixel);
        ULNA_UNROLL
        for (int k = 0; k < Width; ++k) {
          if (j >= k && (j - k) % Stride == 0 && (j - k) / Stride < half_tile_pixels) {
            sums[(j - k) / Stride] = fma(input, taps[k], sums[(j - k) / Stride]);
          }
        }
      }
      pixel += stride;
    }
  }
};

struct AnyHalfRow {
  ULNA_INLINE static void add(HalfSums& sums, const HalfDepthwiseArgs& args, const HalfTile& tile,
                              const uint16_t* line, const uint16_t* weights, int count) {
    for (int64_t k = 0; k < args.window_width; ++k) {
      const F16 tap = load_halves(weights + k * args.weight_stride);
      ULNA_UNROLL
      for (int p = 0; p < half_tile_pixels; ++p) {
        const int64_t column = tile.first_column + p * args.stride_x + k * args.dilation_x;
        if (column >= 0 && column < args.input_width) {
          sums[p] = fma(load_halves(line + column * args.pixel_stride, count), tap, sums[p]);
        }
      }
    }
  }
};

/// Stores a tile as floats.
[[gnu::noinline]] void finish_widened(const HalfSums& sums, const TileEpilogue& epilogue,
                                      const TilePlace& place) {
  for (int p = 0; p < place.rows; ++p) {
    const int count = place.last_lanes;
    if (count > lanes) {
      const F32 both[1][2] = {{first_floats(sums[p]), second_floats(sums[p])}};
      finish_real(both, epilogue, {place.row + p, place.column, 1, count - lanes});
    } else {
      const F32 first[1][1] = {{first_floats(sums[p])}};
      finish_real(first, epilogue, {place.row + p, place.column, 1, count});
    }
  }
}

/// For the channels from `first` to `end`, which are whole vectors unless `Row` takes any.
template <class Row>
[[gnu::noinline]] void convolve_half_tile(const HalfDepthwiseArgs& given, const HalfTile tile,
                                          int64_t line, int64_t pixel, int64_t first, int64_t end) {
  // The stores could change the arguments, for all that the compiler knows.
  const HalfDepthwiseArgs args = given;
  const TileEpilogue& epilogue = args.epilogue;
  const auto* weights = static_cast<const uint16_t*>(args.weights);
  const F16 low = to_halves(splat(epilogue.low), splat(epilogue.low));
  const F16 high = to_halves(splat(epilogue.high), splat(epilogue.high));
  for (int64_t channel = first; channel < end; channel += half_lanes) {
    const bool is_whole = !std::is_same_v<Row, AnyHalfRow> || end - channel >= half_lanes;
    const int count = is_whole ? half_lanes : static_cast<int>(end - channel);
    HalfSums sums;
    ULNA_UNROLL
    for (int p = 0; p < half_tile_pixels; ++p) {
      sums[p] = load_halves(weights + channel);
    }
    for (int64_t row = 0; row < args.window_height; ++row) {
      if (const void* input = args.input_lines[line * args.stride_y + row * args.dilation_y]) {
        const int64_t taps = (1 + row * args.window_width) * args.weight_stride;
        Row::add(sums, args, tile, static_cast<const uint16_t*>(input) + channel,
                 weights + taps + channel, count);
      }
    }
    if (epilogue.form != OutputForm::halves) {
      // A copy, so that the sums themselves can stay in registers.
      const HalfSums copy{sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6], sums[7]};
      finish_widened(copy, given.epilogue, {pixel, channel, tile.pixels, count});
      continue;
    }
    std::byte* output = epilogue.output + pixel * epilogue.output_stride;
    ULNA_UNROLL
    for (int p = 0; p < half_tile_pixels; ++p) {
      if (p < tile.pixels) [[likely]] {
        store_halves(reinterpret_cast<uint16_t*>(output) + channel, min(high, max(low, sums[p])),
                     count);
      }
      output += epilogue.output_stride;
    }
  }
}

using HalfTileKernel = decltype(&convolve_half_tile<AnyHalfRow>);

HalfTileKernel half_tile_kernel(const HalfDepthwiseArgs& args) {
  if (args.dilation_x != 1 || args.stride_x > 2) {
    return convolve_half_tile<AnyHalfRow>;
  }
  const bool is_dense = args.stride_x == 1;
  switch (args.window_width) {
    case 3:
      return is_dense ? convolve_half_tile<FixedHalfRow<3, 1>>
                      : convolve_half_tile<FixedHalfRow<3, 2>>;
    case 5:
      return is_dense ? convolve_half_tile<FixedHalfRow<5, 1>>
                      : convolve_half_tile<FixedHalfRow<5, 2>>;
    case 7:
      return is_dense ? convolve_half_tile<FixedHalfRow<7, 1>> : convolve_half_tile<AnyHalfRow>;
    default:
      return convolve_half_tile<AnyHalfRow>;
  }
}

void convolve_halves(const HalfDepthwiseArgs& args) {
  const HalfTileKernel kernel = half_tile_kernel(args);
  const int64_t whole = args.channels - args.channels % half_lanes;
  for (int64_t x = 0; x < args.output_width; x += half_tile_pixels) {
    const int64_t left = args.output_width - x;
    HalfTile tile{left < half_tile_pixels ? static_cast<int>(left) : half_tile_pixels,
                  x * args.stride_x - args.pad_left, 0};
    const int64_t reach = (tile.pixels - 1) * args.stride_x + args.window_width;
    for (int j = 0; j < reach && j < 32; ++j) {
      const int64_t column = tile.first_column + j;
      tile.inside |= column >= 0 && column < args.input_width ? 1U << j : 0;
    }
    for (int64_t line = 0; line < args.output_lines; ++line) {
      const int64_t pixel = line * args.output_width + x;
      kernel(args, tile, line, pixel, 0, whole);
      if (whole < args.channels) {
        convolve_half_tile<AnyHalfRow>(args, tile, line, pixel, whole, args.channels);
      }
    }
  }
}

/// Some vectors of `count` channels each.
template <bool IsMax, class T, int Vectors>
ULNA_INLINE void pool_vectors(const PoolWindow& window, int64_t channel, int count) {
  const auto combine = [](F32 a, F32 b) ULNA_LAMBDA { return IsMax ? max(a, b) : a + b; };
  const F32 start = splat(IsMax ? -__builtin_inff() : 0.0F);
  F32 totals[Vectors];
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    totals[v] = start;
  }
  for (int64_t row = 0; row < window.rows; ++row) {
    const T* x = reinterpret_cast<const T*>(window.x) + row * window.row_step + channel;
    F32 parts[Vectors];
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      parts[v] = load_reals(x + v * lanes, count);
    }
    for (int64_t column = 1; column < window.columns; ++column) {
      x += window.column_step;
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        parts[v] = combine(parts[v], load_reals(x + v * lanes, count));
      }
    }
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      totals[v] = combine(totals[v], parts[v]);
    }
  }
  ULNA_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const F32 result = IsMax ? totals[v] : totals[v] * window.factor;
    if (window.y_in_halves) {
      store_as_halves(reinterpret_cast<uint16_t*>(window.y) + channel + v * lanes, result, count);
    } else {
      store(reinterpret_cast<float*>(window.y) + channel + v * lanes, result, count);
    }
  }
}

/// A cache line of halves.
constexpr int pooled_channels = 32;

/// A maximum needs no floats. It takes `pooled_channels`.
ULNA_INLINE void max_of_halves(const PoolWindow& window, int64_t channel) {
  constexpr int vectors = pooled_channels / half_lanes;
  const auto* corner = reinterpret_cast<const uint16_t*>(window.x) + channel;
  F16 highest[vectors];
  ULNA_UNROLL
  for (int v = 0; v < vectors; ++v) {
    highest[v] = load_halves(corner + v * half_lanes);
  }
  for (int64_t row = 0; row < window.rows; ++row) {
    for (int64_t column = row == 0 ? 1 : 0; column < window.columns; ++column) {
      const uint16_t* x = corner + row * window.row_step + column * window.column_step;
      ULNA_UNROLL
      for (int v = 0; v < vectors; ++v) {
        highest[v] = max(highest[v], load_halves(x + v * half_lanes));
      }
    }
  }
  ULNA_UNROLL
  for (int v = 0; v < vectors; ++v) {
    store_halves(reinterpret_cast<uint16_t*>(window.y) + channel + v * half_lanes, highest[v]);
  }
}

template <bool IsMax, class T>
void pool_window_of(const PoolWindow window) {
  int64_t channel = 0;
  for (; channel + pooled_channels <= window.channels; channel += pooled_channels) {
    if (IsMax && std::is_same_v<T, uint16_t> && window.y_in_halves) {
      max_of_halves(window, channel);
    } else {
      pool_vectors<IsMax, T, pooled_channels / lanes>(window, channel, lanes);
    }
  }
  for_each_vector(window.channels - channel, [&](int64_t offset, auto count) ULNA_LAMBDA {
    pool_vectors<IsMax, T, 1>(window, channel + offset, count);
  });
}

template <bool IsMax>
void pool_window(const PoolWindow& window) {
  return window.x_in_halves ? pool_window_of<IsMax, uint16_t>(window)
                            : pool_window_of<IsMax, float>(window);
}

template <F16 (*operation)(F16, F16)>
void combine_halves(const uint16_t* a, const uint16_t* b, uint16_t* y, int64_t size) {
  for_each_half_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA {
    store_halves(y + i, operation(load_halves(a + i, count), load_halves(b + i, count)), count);
  });
}

}  // namespace
#endif

template <Isa>
const HalfKernels& HalfKernels::of() {
#ifdef ULNA_ISA_NEON
  static constexpr HalfKernels kernels{convolve_halves, pool_window<true>, pool_window<false>,
                                       combine_halves<add_halves>, combine_halves<multiply_halves>};
#else
  static constexpr HalfKernels kernels;
#endif
  return kernels;
}

template const HalfKernels& HalfKernels::of<this_isa>();

}  // namespace ulna::cpu

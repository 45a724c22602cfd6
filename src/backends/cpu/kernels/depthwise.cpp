#include "backends/cpu/kernels/depthwise.hpp"

#include "backends/cpu/kernels/simd_epilogue.hpp"

namespace ulna::cpu {
namespace {

/// The input columns under a tile of output pixels.
struct Columns {
  int64_t first;
  /// Bit j says that column first + j is not padding. Only windows of a fixed width use it.
  uint32_t inside;
};

/// A window row whose width and stride are known, so that each input is loaded once and used for
/// all the outputs that it reaches.
template <int Width, int Stride>
struct FixedRow {
  template <int Pixels>
  ULNA_INLINE static void add(F32 (&sums)[Pixels][1], const DepthwiseArgs& args,
                              const Columns& columns, const float* line, const float* weights,
                              int count) {
    add(sums, args, columns, line, weights, count, [](F32 input) ULNA_LAMBDA { return input; });
  }

  template <int Pixels, class Arrange>
  ULNA_INLINE static void add(F32 (&sums)[Pixels][1], const DepthwiseArgs& args,
                              const Columns& columns, const float* line, const float* weights,
                              int count, const Arrange& arrange) {
    F32 taps[Width];
    ULNA_UNROLL
    for (int k = 0; k < Width; ++k) {
      taps[k] = load(weights + k * lanes);
    }
    const int64_t stride = args.pixel_stride;
    const float* pixel = line + columns.first * stride;
    ULNA_UNROLL
    for (int j = 0; j < (Pixels - 1) * Stride + Width; ++j) {
      if ((columns.inside >> j & 1) != 0) [[likely]] {
        const F32 input = arrange(load(pixel, count));
        ULNA_UNROLL
        for (int k = 0; k < Width; ++k) {
          if (j >= k && (j - k) % Stride == 0 && (j - k) / Stride < Pixels) {
            F32& sum = sums[(j - k) / Stride][0];
            sum = fma(input, taps[k], sum);
          }
        }
      }
      pixel += stride;
      asm("" : "+r"(pixel));  // One running pointer; g++ would rather spill a table of them.
    }
  }
};

template <int Stride>
struct GroupedRow {
  template <int Pixels>
  ULNA_INLINE static void add(F32 (&sums)[Pixels][1], const DepthwiseArgs& args,
                              const Columns& columns, const float* line, const float* weights,
                              int count) {
    for (int32_t j = 0; j < args.group_size; ++j, weights += 3 * lanes) {
      const I32 partners = lane_numbers() ^ j;
      FixedRow<3, Stride>::add(sums, args, columns, line, weights, count,
                               [&](F32 input) ULNA_LAMBDA { return permute(input, partners); });
    }
  }
};

struct AnyRow {
  template <int Pixels>
  ULNA_INLINE static void add(F32 (&sums)[Pixels][1], const DepthwiseArgs& args,
                              const Columns& columns, const float* line, const float* weights,
                              int count) {
    for (int64_t k = 0; k < args.window_width; ++k) {
      const F32 tap = load(weights + k * lanes);
      int64_t x = columns.first + k * args.dilation_x;
      ULNA_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        if (x >= 0 && x < args.input_width) [[likely]] {
          sums[p][0] = fma(load(line + x * args.pixel_stride, count), tap, sums[p][0]);
        }
        x += args.stride_x;
      }
    }
  }
};

template <class Row, int Pixels>
ULNA_INLINE void convolve_tile(const DepthwiseArgs& args, const float* const* lines,
                               const Columns& columns, const TilePlace& place) {
  const TileEpilogue& epilogue = args.epilogue;
  F32 sums[Pixels][1];
  const F32 bias = load(static_cast<const float*>(epilogue.bias) + place.column);
  ULNA_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    sums[p][0] = bias;
  }
  const int64_t row_taps = args.window_width * args.group_size;
  const float* weights = args.weights + place.column * args.window_height * row_taps;
  for (int64_t k = args.window_height; k > 0; --k) {
    if (*lines != nullptr) [[likely]] {
      Row::add(sums, args, columns, *lines + place.column, weights, place.last_lanes);
    }
    lines += args.dilation_y;
    weights += row_taps * lanes;
  }
  if (epilogue.form == OutputForm::real) {
    return finish_real(sums, epilogue, place);
  }
  if (args.late_bias != nullptr) {
    ULNA_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      sums[p][0] += load(args.late_bias + place.column);
    }
  }
  finish_integer(sums, epilogue, place);
}

Columns columns_from(int64_t first, int64_t input_width) {
  const auto bits_below = [](int64_t n) { return n <= 0 ? 0U : (n >= 32 ? ~0U : (1U << n) - 1); };
  return {first, bits_below(input_width - first) & ~bits_below(-first)};
}

/// Goes down a strip of columns before it moves right, so that the lines that neighbouring
/// outputs share are still in the first-level cache.
template <class Row, int Pixels>
void convolve_in_tiles(const DepthwiseArgs& args) {
  for (int64_t x = 0; x < args.output_width; x += Pixels) {
    const Columns columns = columns_from(x * args.stride_x - args.pad_left, args.input_width);
    const int64_t left = args.output_width - x;
    const int pixels = left < Pixels ? static_cast<int>(left) : Pixels;
    for (int64_t y = 0; y < args.output_lines; ++y) {
      const float* const* lines = args.input_lines + y * args.stride_y;
      const int64_t row = y * args.output_width + x;
      for_each_vector(args.channels, [&](int64_t channel, auto count) ULNA_LAMBDA {
        convolve_tile<Row, Pixels>(args, lines, columns, {row, channel, pixels, count});
      });
    }
  }
}

/// Eight sums cover the latency of two multiply-add units. Seven fit the widths 7, 14 and 28 that
/// images of 224 pixels shrink to.
template <class Row>
void convolve_with(const DepthwiseArgs& args) {
  const int64_t width = args.output_width;
  if (width <= 4) {
    convolve_in_tiles<Row, 4>(args);
  } else if ((width + 6) / 7 == (width + 7) / 8) {
    convolve_in_tiles<Row, 7>(args);
  } else {
    convolve_in_tiles<Row, 8>(args);
  }
}

void convolve(const DepthwiseArgs& args) {
  const auto is = [&](int width, int stride) {
    return args.window_width == width && args.stride_x == stride && args.dilation_x == 1;
  };
  if (args.group_size > 1 && args.stride_x == 1) {
    convolve_in_tiles<GroupedRow<1>, 7>(args);
  } else if (args.group_size > 1) {
    convolve_in_tiles<GroupedRow<2>, 7>(args);
  } else if (is(3, 1)) {
    convolve_with<FixedRow<3, 1>>(args);
  } else if (is(3, 2)) {
    convolve_with<FixedRow<3, 2>>(args);
  } else if (is(5, 1)) {
    convolve_with<FixedRow<5, 1>>(args);
  } else if (is(5, 2)) {
    convolve_with<FixedRow<5, 2>>(args);
  } else if (is(7, 1)) {
    convolve_in_tiles<FixedRow<7, 1>, 7>(args);
  } else {
    convolve_in_tiles<AnyRow, 8>(args);
  }
}

}  // namespace

template <Isa>
const DepthwiseKernels& DepthwiseKernels::of() {
  static constexpr DepthwiseKernels kernels{cpu::lanes, cpu::convolve};
  return kernels;
}

template const DepthwiseKernels& DepthwiseKernels::of<this_isa>();

}  // namespace ulna::cpu

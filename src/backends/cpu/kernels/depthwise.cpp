// Depthwise convolution: y[line, x, c] = bias[c] + the sum over the window of input * weight, with
// all three in channel c.
//
// No sum runs over channels, so there is no matrix to multiply. The lanes hold channels instead,
// and a tile is a few neighbouring output pixels of one line:
//
//   for each tile's width of output columns          convolve_in_tiles
//     for each output line
//       for each vector of channels                  convolve_tile
//         sums = bias
//         for each row of the window                 Row::add
//           for each input pixel under the tile
//             add it, times a tap, to each sum that it reaches
//         store epilogue(sums)
//
// Loads are what limits it, and neighbouring windows share most of theirs. Padding is skipped, not
// multiplied. The kinds of `Row` differ in how much of the window is known at compile time.

#include "backends/cpu/kernels/depthwise.hpp"

#include "backends/cpu/kernels/simd_epilogue.hpp"
#include "backends/cpu/kernels/simd_sums.hpp"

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

/// For groups that lie within a vector: each channel meets each of its partners by a permutation.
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

/// Loads an input for each tap and pixel.
struct AnyRow {
  template <int Pixels, class Sum, class Input, class Weight>
  ULNA_INLINE static void add(Sum (&sums)[Pixels][1], const DepthwiseArgs& args,
                              const Columns& columns, const Input* line, const Weight* weights,
                              int count) {
    add(sums, args, columns, line, weights, count, 0, args.window_width);
  }

  template <int Pixels, class Sum, class Input, class Weight>
  ULNA_INLINE static void add(Sum (&sums)[Pixels][1], const DepthwiseArgs& args,
                              const Columns& columns, const Input* line, const Weight* weights,
                              int count, int64_t first_tap, int64_t end_tap) {
    for (int64_t k = first_tap; k < end_tap; ++k) {
      const Sum tap = load(weights + k * lanes);
      int64_t x = columns.first + k * args.dilation_x;
      ULNA_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        if (x >= 0 && x < args.input_width) [[likely]] {
          const Sum input = load(line + x * args.pixel_stride, count);
          if constexpr (std::is_same_v<Sum, F32>) {
            sums[p][0] = fma(input, tap, sums[p][0]);
          } else {
            sums[p][0] += (input - args.input_zero) * tap;
          }
        }
        x += args.stride_x;
      }
    }
  }
};

/// For windows with more taps than a float can sum.
struct LongRow {
  template <int Pixels>
  ULNA_INLINE static void add(LongSum (&totals)[Pixels], const DepthwiseArgs& args,
                              const Columns& columns, const float* line, const float* weights,
                              int count) {
    for (int64_t first = 0; first < args.window_width; first += most_float_terms) {
      const int64_t end = first + most_float_terms;
      F32 sums[Pixels][1] = {};
      AnyRow::add(sums, args, columns, line, weights, count, first,
                  end < args.window_width ? end : args.window_width);
      for (int p = 0; p < Pixels; ++p) {
        totals[p] += sums[p][0];
      }
    }
  }
};

template <class Input>
using WeightFor = std::conditional_t<std::is_same_v<Input, float>, float, int32_t>;

template <class Row, class Input, class Sums>
ULNA_INLINE void add_window(Sums& sums, const DepthwiseArgs& args, const void* const* lines,
                            const Columns& columns, const TilePlace& place) {
  const int64_t row_taps = args.window_width * args.group_size;
  const auto* weights = static_cast<const WeightFor<Input>*>(args.weights) +
                        place.column * args.window_height * row_taps;
  for (int64_t k = args.window_height; k > 0; --k) {
    if (const auto* line = static_cast<const Input*>(*lines)) [[likely]] {
      Row::add(sums, args, columns, line + place.column, weights, place.last_lanes);
    }
    lines += args.dilation_y;
    weights += row_taps * lanes;
  }
}

template <int Pixels>
ULNA_INLINE void finish(F32 (&sums)[Pixels][1], const DepthwiseArgs& args, const TilePlace& place) {
  if (args.epilogue.form == OutputForm::real) {
    return finish_real(sums, args.epilogue, place);
  }
  if (args.late_bias != nullptr) {
    ULNA_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      sums[p][0] += load(args.late_bias + place.column);
    }
  }
  finish_integer(sums, args.epilogue, place);
}

template <int Pixels>
ULNA_INLINE void finish(I32 (&sums)[Pixels][1], const DepthwiseArgs& args, const TilePlace& place) {
  finish_sums(sums, args.epilogue, place);
}

/// Storing part of a vector takes much code, so all kinds of row share one copy of it.
template <int Pixels, class Sum>
[[gnu::noinline]] void finish_partial(Sum (&sums)[Pixels][1], const DepthwiseArgs& args,
                                      const TilePlace& place) {
  finish(sums, args, place);
}

template <class Row, int Pixels, class Input, bool IsWhole>
ULNA_INLINE void convolve_tile(const DepthwiseArgs& args, const void* const* lines,
                               const Columns& columns, const TilePlace& place) {
  using Sum = VectorOf<Input>;
  Sum sums[Pixels][1];
  const Sum bias = load(static_cast<const WeightFor<Input>*>(args.epilogue.bias) + place.column);
  ULNA_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    sums[p][0] = bias;
  }
  if constexpr (std::is_same_v<Row, LongRow>) {
    LongSum totals[Pixels];
    add_window<Row, Input>(totals, args, lines, columns, place);
    for (int p = 0; p < Pixels; ++p) {
      sums[p][0] += rounded(totals[p]);
    }
  } else {
    add_window<Row, Input>(sums, args, lines, columns, place);
  }
  if constexpr (IsWhole) {
    finish(sums, args, place);
  } else {
    // A copy, or the sums would be kept in memory throughout.
    Sum results[Pixels][1];
    ULNA_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      results[p][0] = sums[p][0];
    }
    finish_partial(results, args, place);
  }
}

Columns columns_from(int64_t first, int64_t input_width) {
  const auto bits_below = [](int64_t n) { return n <= 0 ? 0U : (n >= 32 ? ~0U : (1U << n) - 1); };
  return {first, bits_below(input_width - first) & ~bits_below(-first)};
}

/// Goes down a strip of columns before it moves right, so that the lines that neighbouring
/// outputs share are still in the first-level cache.
template <class Row, int Pixels, class Input = float>
void convolve_in_tiles(const DepthwiseArgs& args) {
  for (int64_t x = 0; x < args.output_width; x += Pixels) {
    const Columns columns = columns_from(x * args.stride_x - args.pad_left, args.input_width);
    const int64_t left = args.output_width - x;
    const int pixels = left < Pixels ? static_cast<int>(left) : Pixels;
    for (int64_t y = 0; y < args.output_lines; ++y) {
      const void* const* lines = args.input_lines + y * args.stride_y;
      const int64_t row = y * args.output_width + x;
      for_each_vector(args.channels, [&](int64_t channel, auto count) ULNA_LAMBDA {
        constexpr bool is_whole = !std::is_same_v<decltype(count), int>;
        convolve_tile<Row, Pixels, Input, is_whole>(args, lines, columns,
                                                    {row, channel, pixels, count});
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
  if (args.window_height * args.window_width > most_float_products) {
    convolve_in_tiles<LongRow, 8>(args);
  } else if (args.group_size > 1 && args.stride_x == 1) {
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
  static constexpr DepthwiseKernels kernels{cpu::lanes, cpu::convolve,
                                            convolve_in_tiles<AnyRow, 8, int16_t>};
  return kernels;
}

template const DepthwiseKernels& DepthwiseKernels::of<this_isa>();

}  // namespace ulna::cpu

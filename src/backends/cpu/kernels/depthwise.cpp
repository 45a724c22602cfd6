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
/// all the outputs that it reaches. With `IsSnug`, a tile is never ragged, and only the columns of
/// half a window at each of its ends can be padding. Testing the others would take a third of the
/// instructions.
template <int Width, int Stride, bool IsSnug = false>
struct FixedRow {
  static constexpr bool is_snug = IsSnug;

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
    constexpr int span = (Pixels - 1) * Stride + Width;
    ULNA_UNROLL
    for (int j = 0; j < span; ++j) {
      const bool is_inner = IsSnug && j >= Width / 2 && j < span - Width / 2;
      if (is_inner || (columns.inside >> j & 1) != 0) [[likely]] {
        const F32 input = in_register(arrange(load(pixel, count)));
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

template <class Row>
constexpr bool is_snug = requires {
  requires Row::is_snug;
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
                                      TilePlace place) {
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
template <class Row, int Pixels, class Input, bool IsWhole>
[[gnu::noinline]] void convolve_in_tiles(const DepthwiseArgs& given, int64_t begin, int64_t end) {
  // No store can alias a copy, so what follows from its fields is worked out once.
  const DepthwiseArgs args = given;
  const int count = IsWhole ? lanes : static_cast<int>(end - begin);
  for (int64_t next = 0; next < args.output_width; next += Pixels) {
    const int64_t left = args.output_width - next;
    // A last snug tile overlaps the one before it.
    const int64_t x = is_snug<Row> && left < Pixels ? args.output_width - Pixels : next;
    const int pixels = !is_snug<Row> && left < Pixels ? static_cast<int>(left) : Pixels;
    const Columns columns = columns_from(x * args.stride_x - args.pad_left, args.input_width);
    for (int64_t y = 0; y < args.output_lines; ++y) {
      const void* const* lines = args.input_lines + y * args.stride_y;
      for (int64_t channel = begin; channel < end; channel += lanes) {
        convolve_tile<Row, Pixels, Input, IsWhole>(
            IsWhole ? args : given, lines, columns,
            {y * args.output_width + x, channel, pixels, count});
      }
    }
  }
}

template <class Row, int Pixels, class Input = float>
void convolve_channels(const DepthwiseArgs& args) {
  const int64_t whole = args.channels - args.channels % lanes;
  if (whole > 0) {
    convolve_in_tiles<Row, Pixels, Input, true>(args, 0, whole);
  }
  if (whole < args.channels) {
    convolve_in_tiles<Row, Pixels, Input, false>(args, whole, args.channels);
  }
}

/// Eight sums cover the latency of two multiply-add units. Seven fit the widths 7, 14 and 28 that
/// images of 224 pixels shrink to.
template <int Width, int Stride>
void convolve_fixed(const DepthwiseArgs& args) {
  const int64_t width = args.output_width;
  const int64_t pad_right = (width - 1) * Stride + Width - args.pad_left - args.input_width;
  // A residual may be the output, and would be added twice where tiles overlap.
  const bool is_snug =
      args.pad_left <= Width / 2 && pad_right <= Width / 2 && args.epilogue.residual == nullptr;
  // Few processors take the portable kernels, which are the largest.
  if constexpr (this_isa != Isa::portable) {
    if (is_snug && width >= 7) {
      return (width + 6) / 7 == (width + 7) / 8
                 ? convolve_channels<FixedRow<Width, Stride, true>, 7>(args)
                 : convolve_channels<FixedRow<Width, Stride, true>, 8>(args);
    }
  }
  return width <= 4 ? convolve_channels<FixedRow<Width, Stride>, 4>(args)
                    : convolve_channels<FixedRow<Width, Stride>, 7>(args);
}

void convolve(const DepthwiseArgs& args) {
  const auto is = [&](int width, int stride) {
    return args.window_width == width && args.stride_x == stride && args.dilation_x == 1;
  };
  if (args.window_height * args.window_width > most_float_products) {
    convolve_channels<LongRow, 8>(args);
  } else if (args.group_size > 1 && args.stride_x == 1) {
    convolve_channels<GroupedRow<1>, 7>(args);
  } else if (args.group_size > 1) {
    convolve_channels<GroupedRow<2>, 7>(args);
  } else if (is(3, 1)) {
    convolve_fixed<3, 1>(args);
  } else if (is(3, 2)) {
    convolve_fixed<3, 2>(args);
  } else if (is(5, 1)) {
    convolve_fixed<5, 1>(args);
  } else if (is(5, 2)) {
    convolve_fixed<5, 2>(args);
  } else if (is(7, 1)) {
    convolve_channels<FixedRow<7, 1>, 7>(args);
  } else {
    convolve_channels<AnyRow, 8>(args);
  }
}

}  // namespace

template <Isa>
const DepthwiseKernels& DepthwiseKernels::of() {
  static constexpr DepthwiseKernels kernels{cpu::lanes, cpu::convolve,
                                            convolve_channels<AnyRow, 8, int16_t>};
  return kernels;
}

template const DepthwiseKernels& DepthwiseKernels::of<this_isa>();

}  // namespace ulna::cpu

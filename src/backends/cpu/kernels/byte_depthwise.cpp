// Depthwise convolution of bytes, by the instruction that sums four products in each lane.
//
// No sum runs over channels, so the four come from a column of the window: four input lines are
// interleaved, which puts a quad of one channel in each lane. A 3 x 3 window then takes three
// instructions, and its quads have a line to spare, so they serve the next output line too:
//
//   input lines     0   1   2   3
//   output line 0   w0  w1  w2  0
//   output line 1   0   w0  w1  w2
//
//   for each pass: one or two output lines, and as many columns as the first-level cache holds
//     interleave the input under it, with its padding        interleave_plane
//     for each vector of channels, and each tile of pixels   convolve_tile
//       sums = bias + the dot of quads and weights, for each term
//       store epilogue(sums)

#include "backends/cpu/kernels/byte_depthwise.hpp"

#include "backends/cpu/kernels/simd_epilogue.hpp"

namespace ulna::cpu {
namespace {

#ifdef ULNA_HAS_BYTE_DOT

/// Shuffles are cheapest within blocks of this size.
constexpr int block_bytes = 16;

/// Elements of a and b in turn, from the low or the high half of each block.
template <class Element, bool High>
ULNA_INLINE I32 unpack(I32 a, I32 b) {
  using Vector [[gnu::vector_size(vector_bytes)]] = Element;
  constexpr int count = vector_bytes / sizeof(Element);
  constexpr int block = block_bytes / sizeof(Element);
  return [&]<int... i>(std::integer_sequence<int, i...>) ULNA_LAMBDA {
    return bits_as<I32>(__builtin_shufflevector(
        bits_as<Vector>(a), bits_as<Vector>(b),
        (i / block * block + i % block / 2 + (High ? block / 2 : 0) + i % 2 * count)...));
  }
  (std::make_integer_sequence<int, count>());
}

/// Deals the lanes out to the blocks in turn, so that unpacking leaves them in order.
ULNA_INLINE I32 deal_lanes(I32 x) {
  return [&]<int... i>(std::integer_sequence<int, i...>) ULNA_LAMBDA {
    return __builtin_shufflevector(x, x, (i % 4 * (vector_bytes / block_bytes) + i / 4)...);
  }
  (std::make_integer_sequence<int, lanes>());
}

ULNA_INLINE I32 splat_byte(uint8_t byte) { return splat(static_cast<int32_t>(byte * 0x01010101U)); }

/// Makes `count` quads from the bytes at an offset, and up to `quad_lines` vectors more.
ULNA_INLINE void interleave(const std::byte* const (&lines)[quad_lines], int64_t offset,
                            int64_t count, I32 flip, I32 padding, int32_t* quads) {
  const auto step = [&](int64_t i, const auto& load_from) ULNA_LAMBDA {
    I32 x[quad_lines];
    ULNA_UNROLL
    for (int r = 0; r < quad_lines; ++r) {
      x[r] = lines[r] == nullptr ? padding : deal_lanes(load_from(lines[r] + offset + i) ^ flip);
    }
    const I32 low[] = {unpack<int8_t, false>(x[0], x[1]), unpack<int8_t, false>(x[2], x[3])};
    const I32 high[] = {unpack<int8_t, true>(x[0], x[1]), unpack<int8_t, true>(x[2], x[3])};
    store(quads + i, unpack<int16_t, false>(low[0], low[1]));
    store(quads + i + lanes, unpack<int16_t, true>(low[0], low[1]));
    store(quads + i + 2 * lanes, unpack<int16_t, false>(high[0], high[1]));
    store(quads + i + 3 * lanes, unpack<int16_t, true>(high[0], high[1]));
  };
  int64_t done = 0;
  for (; done + vector_bytes <= count; done += vector_bytes) {
    step(done, [](const std::byte* bytes) ULNA_LAMBDA { return read<I32>(bytes); });
  }
  if (done < count) {
    const auto rest = static_cast<int>(count - done);
    step(done, [&](const std::byte* bytes) ULNA_LAMBDA { return load_bytes(bytes, rest); });
  }
}

/// The quads of the input columns from `first` to `end`, some of which may be padding.
ULNA_INLINE void interleave_plane(const DepthwiseArgs& args, const QuadArgs& form,
                                  const std::byte* const (&lines)[quad_lines], int64_t first,
                                  int64_t end, int32_t* quads) {
  const I32 flip = splat_byte(form.flip);
  const I32 padding = splat_byte(form.padding) ^ flip;
  const auto pad = [&](int64_t columns) ULNA_LAMBDA {
    for (int64_t i = 0; i < columns * args.channels; i += lanes) {
      store(quads + i, padding);
    }
    quads += columns * args.channels;
  };
  const auto within = [&](int64_t x) { return x < first ? first : (x < end ? x : end); };
  const int64_t real_first = within(0);
  const int64_t real_end = within(args.input_width);
  const int64_t at_once = args.pixel_stride == args.channels ? real_end - real_first : 1;
  pad(real_first - first);
  for (int64_t x = real_first; x < real_end; x += at_once) {
    interleave(lines, x * args.pixel_stride, at_once * args.channels, flip, padding, quads);
    quads += at_once * args.channels;
  }
  pad(end - real_end);
}

/// The output pixels of a pass, after any folding.
struct Pass {
  const int32_t* quads;
  /// In quads.
  int64_t pixel_stride;
  const int64_t* term_offsets;
  int64_t terms;
  const int32_t* weights;
  /// Vectors of weights in a term.
  int64_t weight_lines;
  int64_t pixels;
  int64_t channels;
  /// Its rows are the pixels of the first line. Those of the second are `line_stride` bytes on.
  TileEpilogue epilogue;
  int64_t line_stride;
};

template <int Lines, int Pixels>
ULNA_INLINE void convolve_tile(const Pass& pass, int64_t pixel, int64_t channel, int count) {
  I32 sums[Lines][Pixels][1];
  const I32 bias = load(static_cast<const int32_t*>(pass.epilogue.bias) + channel);
  ULNA_UNROLL
  for (int i = 0; i < Lines * Pixels; ++i) {
    sums[i / Pixels][i % Pixels][0] = bias;
  }
  const int32_t* first = pass.quads + pixel * pass.pixel_stride + channel;
  const int32_t* weights = pass.weights + channel * pass.terms * pass.weight_lines;
  int64_t term = 0;
  do {
    const int32_t* quads = first + pass.term_offsets[term];
    ULNA_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const I32 input = load(quads + p * pass.pixel_stride);
      ULNA_UNROLL
      for (int line = 0; line < Lines; ++line) {
        sums[line][p][0] = dot_bytes(sums[line][p][0], input, load(weights + line * lanes));
      }
    }
    weights += pass.weight_lines * lanes;
  } while (++term != pass.terms);
  TileEpilogue epilogue = pass.epilogue;
  ULNA_UNROLL
  for (int line = 0; line < Lines; ++line) {
    finish_requantized<uint8_t>(sums[line], epilogue, {pixel, channel, Pixels, count});
    epilogue.output += pass.line_stride;
  }
}

/// Does as many whole tiles as there are from a pixel on, and leaves the rest to smaller ones.
template <int Lines, int Pixels>
ULNA_INLINE void convolve_pixels(const Pass& pass, int64_t pixel, int64_t channel, int count) {
  for (; pixel + Pixels <= pass.pixels; pixel += Pixels) {
    convolve_tile<Lines, Pixels>(pass, pixel, channel, count);
  }
  if constexpr (Pixels > 1) {
    convolve_pixels<Lines, Pixels / 2>(pass, pixel, channel, count);
  }
}

/// Eight sums cover the latency of two units.
template <int Lines>
[[gnu::noinline]] void convolve_pass(const Pass& given) {
  // No store can alias a copy, so its fields stay in registers.
  const Pass pass = given;
  for_each_vector(pass.channels, [&](int64_t channel, auto count) ULNA_LAMBDA {
    convolve_pixels<Lines, 8 / Lines>(pass, 0, channel, count);
  });
}

/// Returns their number.
int64_t list_terms(const DepthwiseArgs& args, const QuadArgs& form) {
  int64_t* next = form.term_offsets;
  for (int64_t part = 0; part < form.parts; ++part) {
    for (int64_t plane = 0; plane < form.planes; ++plane) {
      for (int64_t k = 0; k < args.window_width; ++k) {
        *next++ = plane * form.plane_stride + k * args.dilation_x * args.channels;
      }
    }
  }
  return next - form.term_offsets;
}

/// For the output lines from `y` on, and the output columns from `x` on.
void interleave_pass(const DepthwiseArgs& args, const QuadArgs& form, int64_t y, int64_t lines,
                     int64_t x, int64_t columns) {
  const int64_t height = args.window_height + (lines - 1) * args.stride_y;
  const int64_t first = x * args.stride_x - args.pad_left;
  const int64_t end =
      first + (columns - 1) * args.stride_x + (args.window_width - 1) * args.dilation_x + 1;
  for (int64_t plane = 0; plane < form.planes; ++plane) {
    const std::byte* inputs[quad_lines];
    ULNA_UNROLL
    for (int r = 0; r < quad_lines; ++r) {
      const int64_t k = plane * quad_lines + r;
      inputs[r] = static_cast<const std::byte*>(
          k < height ? args.input_lines[y * args.stride_y + k * args.dilation_y] : nullptr);
    }
    interleave_plane(args, form, inputs, first, end, form.quads + plane * form.plane_stride);
  }
}

void convolve(const DepthwiseArgs& args, const QuadArgs& form) {
  const int64_t output_stride = args.epilogue.output_stride;
  Pass pass{.quads = form.quads,
            .pixel_stride = form.fold * args.stride_x * args.channels,
            .term_offsets = form.term_offsets,
            .terms = list_terms(args, form),
            .weights = static_cast<const int32_t*>(args.weights),
            .weight_lines = form.lines_per_pass,
            .pixels = 0,
            .channels = form.fold * args.channels,
            .epilogue = args.epilogue,
            .line_stride = args.output_width * output_stride};
  pass.epilogue.output_stride *= form.fold;
  const auto at_most = [](int64_t count, int64_t most) { return count < most ? count : most; };
  for (int64_t y = 0; y < args.output_lines; y += form.lines_per_pass) {
    const int64_t lines = at_most(args.output_lines - y, form.lines_per_pass);
    for (int64_t x = 0; x < args.output_width; x += form.columns_per_pass) {
      const int64_t columns = at_most(args.output_width - x, form.columns_per_pass);
      interleave_pass(args, form, y, lines, x, columns);
      pass.pixels = form.fold == 1 ? columns : columns / form.fold;
      pass.epilogue.output = args.epilogue.output + y * pass.line_stride + x * output_stride;
      (lines == 2 ? convolve_pass<2> : convolve_pass<1>)(pass);
    }
  }
}

#else

constexpr decltype(ByteDepthwiseKernels::convolve) convolve = nullptr;

#endif

}  // namespace

template <Isa>
const ByteDepthwiseKernels& ByteDepthwiseKernels::of() {
  static constexpr ByteDepthwiseKernels kernels{cpu::convolve};
  return kernels;
}

template const ByteDepthwiseKernels& ByteDepthwiseKernels::of<this_isa>();

}  // namespace ulna::cpu

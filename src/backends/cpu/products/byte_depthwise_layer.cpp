// The depthwise layer for kernels/byte_depthwise.cpp.

#include <algorithm>
#include <numeric>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/byte_depthwise.hpp"
#include "backends/cpu/products/depthwise_strips.hpp"
#include "backends/cpu/products/gemm_weights.hpp"
#include "base/arithmetic.hpp"
#include "base/elements.hpp"

namespace ulna::cpu {
namespace {

/// Larger or more dilated windows are rare, and would take much scratch.
constexpr int64_t most_window_reach = 128;
/// A wider fold would take more memory for weights than its last few lanes are worth.
constexpr int64_t most_fold = 4;
/// A pass has a multiple of this many columns, which is whole tiles at any fold.
constexpr int64_t column_granule = 8;
static_assert(column_granule % most_fold == 0);

/// How the window falls into quads; see `QuadArgs`.
struct QuadShape {
  QuadShape(const Geometry& shape, int lanes)
      : planes(ceil_div(shape.y.window, quad_lines)),
        lines_per_pass(
            shape.y.dilation == 1 && shape.y.window + shape.y.stride <= planes * quad_lines ? 2
                                                                                            : 1),
        fold(lanes / std::gcd<int64_t>(shape.output_channels, lanes)) {
    if (fold > most_fold || shape.x.stride != 1) {
      fold = 1;
    }
  }

  int64_t planes;
  int lines_per_pass;
  int64_t fold;
};

/// The arrays by channel are repeated for the fold, and then padded to whole vectors.
struct QuadWeights {
  /// Zero if the weights are beyond two parts, or int32 might not hold a sum. Then that is all.
  int64_t parts = 0;
  Tensor quads{};
  std::vector<int32_t> bias{};
  std::vector<float> multipliers{};

  size_t byte_size() const {
    return (parts == 0 ? 0 : quads.byte_size()) + 2 * bias.size() * sizeof(int32_t);
  }
};

/// [channel][tap], less their zero points.
std::vector<int16_t> centred_weights(const Product& product, const Target& target) {
  const int64_t taps = product.geometry.taps();
  const std::vector<int64_t> zeros = product.weight_zeros.integers();
  const ConstantData stored = product.weights.read();
  std::vector<int16_t> weights(zeros.size() * taps);
  target.kernels<OperandKernels>().recode(product.weights.type().dtype, DataType::int16)(
      stored.as<std::byte>(), weights.data(), std::ssize(weights), 0);
  for (size_t channel = 0; channel < zeros.size(); ++channel) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      int16_t& weight = weights[channel * taps + tap];
      weight = static_cast<int16_t>(weight - zeros[channel]);
    }
  }
  return weights;
}

/// Writes the lane of one channel, whose weights are [line of the window][column].
void pack_channel(const int16_t* weights, const Geometry& shape, const QuadShape& form,
                  int64_t parts, int lanes, int8_t* lane) {
  const int64_t line_bytes = lanes * quad_lines;
  const int64_t term_bytes = form.lines_per_pass * line_bytes;
  const int64_t plane_bytes = shape.x.window * term_bytes;
  for (int64_t line = 0; line < form.lines_per_pass; ++line) {
    for (int64_t y = 0; y < shape.y.window; ++y) {
      const int64_t input_line = line * shape.y.stride + y;
      int8_t* place = lane + input_line / quad_lines * plane_bytes + line * line_bytes +
                      input_line % quad_lines;
      for (int64_t x = 0; x < shape.x.window; ++x, place += term_bytes) {
        const int weight = weights[y * shape.x.window + x];
        *place = static_cast<int8_t>(std::clamp(weight, INT8_MIN, INT8_MAX));
        if (parts == 2) {
          place[form.planes * plane_bytes] = static_cast<int8_t>(weight - *place);
        }
      }
    }
  }
}

/// `input_zero` is that of the bytes as the kernel multiplies them.
QuadWeights pack(const Product& product, const QuadShape& form, int32_t input_zero,
                 const Target& target) {
  const Geometry& shape = product.geometry;
  const int lanes = target.kernels<DepthwiseKernels>().lanes;
  const int64_t channels = shape.output_channels;
  const std::vector<int16_t> weights = centred_weights(product, target);
  const std::vector<int64_t> bias =
      product.bias ? product.bias.integers() : std::vector<int64_t>(channels);
  const auto [least, greatest] = std::ranges::minmax(weights);
  const auto [least_bias, greatest_bias] = std::ranges::minmax(bias);
  const int64_t room = INT32_MAX - shape.taps() * largest_byte_product;
  if (greatest > 2 * INT8_MAX || least_bias < -room || greatest_bias > room) {
    return {};
  }

  const int64_t parts = least < INT8_MIN || greatest > INT8_MAX ? 2 : 1;
  const int64_t padded = round_up(form.fold * channels, lanes);
  const int64_t quads_per_channel = parts * form.planes * shape.x.window * form.lines_per_pass;
  QuadWeights packed{parts, Tensor(DataType::int32, {padded, quads_per_channel}),
                     std::vector<int32_t>(padded), std::vector<float>(padded)};
  auto* quads = static_cast<int32_t*>(packed.quads.data());
  std::fill_n(quads, padded * quads_per_channel, 0);
  const ConstantData multipliers = product.multipliers.read();
  for (int64_t column = 0, channel = 0; column < form.fold * channels; ++column) {
    const int16_t* taps = &weights[channel * shape.taps()];
    const int64_t lane = column & (lanes - 1);
    pack_channel(taps, shape, form, parts, lanes,
                 reinterpret_cast<int8_t*>(quads + (column - lane) * quads_per_channel + lane));
    packed.bias[column] = static_cast<int32_t>(
        bias[channel] - input_zero * std::accumulate(taps, taps + shape.taps(), int64_t{0}));
    packed.multipliers[column] = multipliers.as<float>()[channel];
    channel = channel + 1 < channels ? channel + 1 : 0;
  }
  return packed;
}

/// A strip's scratch holds, in turn: the table of lines, that of terms, and the quads.
class ByteDepthwiseLayer final : public DepthwiseStrips {
 public:
  ByteDepthwiseLayer(const LayerSpec& spec, const QuadShape& form,
                     std::shared_ptr<const QuadWeights> weights, const ElementFormat& operand,
                     const Target& target)
      : DepthwiseStrips(spec, operand.dtype, target.kernels<DepthwiseKernels>().lanes, target),
        kernels_(target.kernels<ByteDepthwiseKernels>()),
        weights_(std::move(weights)) {
    const Geometry& shape = facts_.geometry;
    const int64_t lanes = facts_.channel_granule;
    facts_.input = spec.natural_input();
    facts_.line_granule = form.lines_per_pass;
    facts_.weight_bytes = static_cast<int64_t>(weights_->byte_size());
    terms_ = weights_->parts * form.planes * shape.x.window;
    facts_.cycles =
        static_cast<double>(shape.output_pixels() * shape.output_channels / lanes) *
        (static_cast<double>(terms_) / cost::multiply_adds_per_cycle + cost::cycles_per_result);

    const int64_t column_bytes = form.planes * shape.x.stride * shape.output_channels * quad_lines;
    const int64_t cached = std::max<int64_t>(1, cost::quad_bytes / column_bytes / column_granule);
    const int64_t columns = std::min(shape.x.output, cached * column_granule);
    const int64_t plane_quads = shape.x.reach({0, columns}).size() * shape.output_channels;
    form_ = {.lines_per_pass = form.lines_per_pass,
             .planes = form.planes,
             .parts = weights_->parts,
             .columns_per_pass = columns,
             .fold = shape.x.output % form.fold == 0 ? form.fold : 1,
             .flip = static_cast<uint8_t>(facts_.input.zero_point ^ operand.zero_point),
             .padding = static_cast<uint8_t>(facts_.input.zero_point),
             .term_offsets = nullptr,
             .quads = nullptr,
             .plane_stride = round_up(plane_quads, lanes) + quad_lines * lanes};
  }

  int64_t scratch_bytes(int64_t lines) const override {
    return quads_offset(lines) + form_.planes * form_.plane_stride * quad_lines;
  }

  void compute(const Strip& strip) const override {
    const int64_t first = strip.output.columns.begin;
    const int64_t lines = strip.lines.size();
    DepthwiseArgs args = args_for(strip);
    args.weights =
        static_cast<const int32_t*>(weights_->quads.data()) + first * terms_ * form_.lines_per_pass;
    args.epilogue.bias = &weights_->bias[first];
    args.epilogue.multipliers = &weights_->multipliers[first];
    QuadArgs form = form_;
    if (args.channels != facts_.geometry.output_channels || args.channels != strip.output.stride) {
      form.fold = 1;
    }
    form.term_offsets = reinterpret_cast<int64_t*>(strip.scratch + line_table_bytes(lines));
    form.quads = reinterpret_cast<int32_t*>(strip.scratch + quads_offset(lines));
    kernels_.convolve(args, form);
    output_.epilogue().apply(strip.output, strip.call);
  }

 private:
  int64_t quads_offset(int64_t lines) const {
    return round_up(line_table_bytes(lines) + terms_ * int64_t{sizeof(int64_t)}, cache_line_bytes);
  }

  const ByteDepthwiseKernels& kernels_;
  std::shared_ptr<const QuadWeights> weights_;
  int64_t terms_;
  QuadArgs form_;
};

/// Quads gain nothing on a window of one line.
bool suits_quads(const Geometry& shape) {
  return shape.is_depthwise() && shape.y.window > 1 && shape.y.window <= most_window_reach &&
         shape.x.reach({0, 2}).size() <= most_window_reach;
}

}  // namespace

LayerPtr make_byte_depthwise_layer(const LayerSpec& spec, const Target& target) {
  const Product& product = spec.product;
  if (!has_byte_dot(target.isa) || !has_byte_operands(spec) || !suits_quads(product.geometry) ||
      !is_8_bit(LayerOutput(spec).format().dtype)) {
    return nullptr;
  }
  const Geometry& shape = product.geometry;
  const QuadShape form(shape, target.kernels<DepthwiseKernels>().lanes);
  const ElementFormat operand =
      operand_format(Dot::bytes, spec.natural_input(), target.kernels<GemmKernels>());
  const Hash key = product.key().add("quads").add(shape.y.window).add(shape.y.stride);
  auto weights = target.weights.get<QuadWeights>(
      Hash(key).add(form.lines_per_pass).add(form.fold), product.weights,
      [&] { return pack(product, form, operand.zero_point, target); });
  if (weights->parts == 0) {
    return nullptr;
  }
  return std::make_unique<ByteDepthwiseLayer>(spec, form, std::move(weights), operand, target);
}

}  // namespace ulna::cpu

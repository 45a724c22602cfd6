#include <algorithm>
#include <cmath>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/halves/half_layers.hpp"

namespace ulna::cpu {
namespace {

constexpr double largest_half = 65504;

/// As `HalfDepthwiseArgs::weights`. Empty if one is too large, as those of a dead channel can be
/// once its normalisation is folded in.
struct HalfTaps {
  std::vector<uint16_t> rows;

  size_t byte_size() const { return rows.size() * sizeof(uint16_t); }
};

HalfTaps pack_half_taps(const Product& product, const Target& target) {
  const int64_t channels = product.geometry.output_channels;
  const int64_t taps = product.geometry.taps();
  const std::vector<double> bias = product.bias ? product.bias.reals() : std::vector<double>();
  const std::vector<double> weights = product.weights.reals();
  // A strip may start at any channel, and reads a whole vector from there.
  std::vector<float> rows((1 + taps) * channels + half_lanes);
  std::ranges::copy(bias, rows.begin());
  for (int64_t i = 0; i < channels * taps; ++i) {
    rows[(1 + i % taps) * channels + i / taps] = static_cast<float>(weights[i]);
  }
  if (std::ranges::any_of(rows, [](float value) { return std::abs(value) > largest_half; })) {
    return {};
  }
  HalfTaps packed{std::vector<uint16_t>(rows.size())};
  target.kernels<OperandKernels>().recode(DataType::float32, DataType::float16)(
      rows.data(), packed.rows.data(), std::ssize(rows), 0);
  return packed;
}

class HalfDepthwiseLayer final : public StripLayer {
 public:
  HalfDepthwiseLayer(const LayerSpec& spec, std::shared_ptr<const HalfTaps> taps,
                     const Target& target)
      : convolve_(target.kernels<HalfKernels>().depthwise),
        taps_(std::move(taps)),
        output_(spec),
        writes_halves_(spec.writes_halves && !spec.epilogue.has_block_ops() &&
                       spec.epilogue.residual_slot() < 0) {
    const Geometry& shape = spec.product.geometry;
    const int64_t vectors = shape.output_pixels() * ceil_div(shape.output_channels, half_lanes);
    const int64_t line_bytes = shape.x.input * shape.input_channels * half_bytes;
    const double cycles_per_vector =
        static_cast<double>(shape.taps()) * cost::cycles_per_depthwise_tap +
        cost::cycles_per_result;
    facts_ = {.geometry = shape,
              .input = {DataType::float16},
              .output = {writes_halves_ ? DataType::float16 : DataType::float32},
              .channelwise = true,
              .channel_granule = half_lanes,
              .best_lines = std::max(cost::least_depthwise_lines,
                                     cost::strip_data.of(target.cache_bytes) / line_bytes),
              .weight_bytes = static_cast<int64_t>(taps_->byte_size()),
              .cycles = static_cast<double>(vectors) * cycles_per_vector};
  }

  int64_t scratch_bytes(int64_t lines) const override {
    return checked_multiply(facts_.geometry.y.reach({0, lines}).size(), sizeof(uint16_t*));
  }

  void compute(const Strip& strip) const override {
    const WindowAxis& y = facts_.geometry.y;
    const WindowAxis& x = facts_.geometry.x;
    const Range reach = y.reach(strip.lines);
    auto* lines = reinterpret_cast<const uint16_t**>(strip.scratch);
    for (int64_t line = reach.begin; line < reach.end; ++line) {
      const bool real = line >= 0 && line < y.input;
      lines[line - reach.begin] =
          real ? reinterpret_cast<const uint16_t*>(strip.input[line]) : nullptr;
    }
    HalfDepthwiseArgs args{.input_lines = lines,
                           .input_width = x.input,
                           .pixel_stride = strip.input.pixel_stride / half_bytes,
                           .channels = strip.output.columns.size(),
                           .output_lines = strip.lines.size(),
                           .output_width = x.output,
                           .window_height = y.window,
                           .window_width = x.window,
                           .stride_y = y.stride,
                           .stride_x = x.stride,
                           .dilation_y = y.dilation,
                           .dilation_x = x.dilation,
                           .pad_left = x.pad,
                           .weights = &taps_->rows[strip.output.columns.begin],
                           .weight_stride = facts_.geometry.output_channels,
                           .epilogue = output_.tile_epilogue(strip.output, strip.call)};
    args.epilogue.form = writes_halves_ ? OutputForm::halves : OutputForm::real;
    convolve_(args);
    output_.epilogue().apply(strip.output, strip.call);
  }

 private:
  static constexpr int64_t half_bytes = sizeof(uint16_t);

  decltype(HalfKernels::depthwise) convolve_;
  std::shared_ptr<const HalfTaps> taps_;
  LayerOutput output_;
  bool writes_halves_;
};

}  // namespace

LayerPtr make_half_depthwise_layer(const LayerSpec& spec, const Target& target) {
  const Product& product = spec.product;
  if (!product.geometry.is_depthwise() || product.geometry.taps() > most_half_terms) {
    return nullptr;
  }
  auto taps = target.weights.get<HalfTaps>(product.key().add("half depthwise"), product.weights,
                                           [&] { return pack_half_taps(product, target); });
  return taps->rows.empty() ? nullptr
                            : std::make_unique<HalfDepthwiseLayer>(spec, std::move(taps), target);
}

}  // namespace ulna::cpu

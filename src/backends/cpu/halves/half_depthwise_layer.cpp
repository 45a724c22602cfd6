#include <algorithm>
#include <cmath>

#include "backends/cpu/halves/half_layers.hpp"
#include "backends/cpu/products/depthwise_strips.hpp"
#include "base/elements.hpp"

namespace ulna::cpu {
namespace {

/// As `HalfDepthwiseArgs` has them. Empty if one is too large, as those of a dead channel can be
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

class HalfDepthwiseLayer final : public DepthwiseStrips {
 public:
  HalfDepthwiseLayer(const LayerSpec& spec, std::shared_ptr<const HalfTaps> taps,
                     const Target& target)
      : DepthwiseStrips(spec, DataType::float16, half_lanes, target),
        convolve_(target.kernels<HalfKernels>().depthwise),
        taps_(std::move(taps)),
        writes_halves_(spec.writes_halves && !spec.epilogue.has_block_ops() &&
                       spec.epilogue.residual_slot() < 0) {
    facts_.output = {writes_halves_ ? DataType::float16 : DataType::float32};
    facts_.weight_bytes = static_cast<int64_t>(taps_->byte_size());
  }

  void compute(const Strip& strip) const override {
    HalfDepthwiseArgs args{args_for(strip), facts_.geometry.output_channels};
    args.weights = &taps_->rows[strip.output.columns.begin];
    args.epilogue.form = writes_halves_ ? OutputForm::halves : OutputForm::real;
    convolve_(args);
    output_.epilogue().apply(strip.output, strip.call);
  }

 private:
  decltype(HalfKernels::depthwise) convolve_;
  std::shared_ptr<const HalfTaps> taps_;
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

#include "backends/cpu/products/layer.hpp"

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/operands.hpp"
#include "backends/cpu/panels.hpp"

namespace ulna::cpu {
namespace {

class RecodingLayer final : public StripLayer {
 public:
  RecodingLayer(const ElementFormat& from, const Facts& reader, const Target& target)
      : recode_(target.kernels<OperandKernels>().recode(from.dtype, reader.input.dtype)) {
    const Geometry& next = reader.geometry;
    facts_ = {.geometry = {next.batch,
                           {next.y.input, next.y.input},
                           {next.x.input, next.x.input},
                           next.input_channels,
                           next.input_channels},
              .input = from,
              .output = reader.input,
              .channelwise = true,
              .channel_granule = reader.channel_granule,
              .cycles = static_cast<double>(next.y.input * next.x.input * next.input_channels) /
                        cost::elements_per_cycle};
  }

  int64_t scratch_bytes(int64_t) const override { return 0; }

  void compute(const Strip& strip) const override {
    const ResultBlock& block = strip.output;
    const int32_t offset = facts_.input.zero_point - facts_.output.zero_point;
    const std::byte* input = strip.input[strip.lines.begin];
    const int64_t channels = block.columns.size();
    if (strip.input.pixel_stride == channels * facts_.input.element_bytes() &&
        block.stride == channels * facts_.output.element_bytes()) {
      return recode_(input, block.data, block.rows.size() * channels, offset);
    }
    for (int64_t pixel = 0; pixel < block.rows.size(); ++pixel) {
      recode_(input + pixel * strip.input.pixel_stride, block.data + pixel * block.stride, channels,
              offset);
    }
  }

 private:
  OperandKernels::Recode recode_;
};

}  // namespace

ElementFormat LayerSpec::natural_input() const {
  const bool zero_known = product.is_integer() && product.input_zero.constant();
  const int64_t zero = zero_known ? product.input_zero.constant().integers()[0] : 0;
  return {reads_halves ? DataType::float16 : product.input.dtype(), static_cast<int32_t>(zero)};
}

LayerOutput::LayerOutput(const LayerSpec& spec)
    : epilogue_(spec.epilogue), format_{epilogue_.dtype()}, is_integer_(spec.product.is_integer()) {
  if (!spec.product.multipliers) {
    tile_epilogue_.form =
        epilogue_.dtype() == DataType::int32 ? OutputForm::int32 : OutputForm::real;
    return;
  }
  const op::Requantize& natural = spec.product.output;
  format_ = spec.output.value_or(ElementFormat{natural.dtype, natural.zero_point});
  tile_epilogue_ = {.form = requantized_form(format_.dtype),
                    .low = static_cast<float>(natural.min - natural.zero_point),
                    .high = static_cast<float>(natural.max - natural.zero_point),
                    .zero_point = format_.zero_point};
}

void LayerOutput::prepare(TileEpilogue& placed, const ResultBlock& block,
                          const Invocation& call) const {
  placed = tile_epilogue_;
  placed.output = block.data;
  placed.output_stride = block.stride;
  if (!is_integer_) {
    epilogue_.prepare(placed, block, call);
  }
}

LayerPtr make_product_layer(const LayerSpec& spec, bool is_first, bool is_alone,
                            const Target& target) {
  const Geometry& geometry = spec.product.geometry;
  LayerPtr layer = make_byte_depthwise_layer(spec, target);
  if (!layer) {
    layer = make_depthwise_layer(spec, target);
  }
  if (!layer && is_alone) {
    layer = make_winograd_layer(spec, target);
  }
  // GEMM cannot read a window from a ring.
  if (!layer && (is_alone || (is_first && geometry.groups == 1) || geometry.is_pointwise())) {
    layer = make_gemm_layer(spec, target);
  }
  return layer;
}

LayerPtr make_recoding_layer(const ElementFormat& from, const StripLayer& reader,
                             const Target& target) {
  return std::make_unique<RecodingLayer>(from, reader.facts(), target);
}

}  // namespace ulna::cpu

#include <algorithm>

#include "backends/cpu/halves/half_layers.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/products/pipeline.hpp"

namespace ulna::cpu {
namespace {

constexpr ElementFormat half_format{DataType::float16};

/// Has a layer write each strip's floats to scratch, and rounds them while they are in the cache.
class NarrowingLayer final : public StripLayer {
 public:
  NarrowingLayer(LayerPtr layer, const Target& target)
      : layer_(std::move(layer)),
        narrow_(target.kernels<OperandKernels>().recode(DataType::float32, DataType::float16)) {
    facts_ = layer_->facts();
    facts_.output = half_format;
  }

  int64_t scratch_bytes(int64_t lines) const override {
    return checked_add(floats_bytes(lines), layer_->scratch_bytes(lines));
  }

  void compute(const Strip& strip) const override {
    Strip in_floats = strip;
    in_floats.output.data = strip.scratch;
    in_floats.output.stride = strip.output.columns.size() * float_bytes;
    in_floats.scratch += floats_bytes(strip.lines.size());
    layer_->compute(in_floats);
    narrow_block(in_floats.output, strip.output, narrow_);
  }

 private:
  int64_t floats_bytes(int64_t lines) const {
    const Geometry& shape = facts_.geometry;
    return round_up(lines * shape.x.output * shape.output_channels * float_bytes,
                    int64_t{default_alignment});
  }

  LayerPtr layer_;
  OperandKernels::Recode narrow_;
};

class ChainForm final : public HalfForm {
 public:
  ChainForm(const std::vector<LayerSpec>& specs, const std::optional<Geometry>& pool,
            const std::vector<LayerPtr>& layers, const Target& target)
      : specs_(specs), pool_(pool), target_(target) {
    for (size_t i = 0; i < specs.size(); ++i) {
      const bool is_half_gemm = layers[i]->facts().multiplies_halves;
      reads_halves_.push_back(is_half_gemm || make_half_depthwise_layer(specs[i], target));
      possible_ |= is_half_gemm ? HalfOperands::bit(specs[i].epilogue.residual_slot()) : 0;
    }
    // A prologue's parts come first among the inputs.
    const std::optional<Prologue>& prologue = specs[0].prologue;
    const int64_t slots = prologue ? prologue->part_count() : (reads_halves_[0] ? 1 : 0);
    for (int64_t slot = 0; slot < slots; ++slot) {
      possible_ |= HalfOperands::bit(slot);
    }
  }

  uint64_t possible_inputs() const override { return possible_; }

  WorkloadPtr compile(const HalfOperands& halves) const override {
    std::vector<LayerPtr> layers;
    for (size_t i = 0; i < specs_.size(); ++i) {
      LayerSpec spec = specs_[i];
      if (spec.prologue) {
        spec.prologue->read_halves(halves.inputs, target_);
      } else {
        spec.reads_halves = i == 0 ? halves.has_input(0) : reads_halves_[i];
      }
      if (halves.has_input(spec.epilogue.residual_slot())) {
        spec.epilogue.read_residual_as_halves();
      }
      spec.writes_halves = i + 1 < specs_.size() ? reads_halves_[i + 1] : halves.output && !pool_;
      LayerPtr layer = spec.reads_halves ? make_half_depthwise_layer(spec, target_) : nullptr;
      if (!layer) {
        layer = make_product_layer(spec, i == 0, specs_.size() == 1 && !pool_, target_);
      }
      layers.push_back(writing(spec.writes_halves, std::move(layer)));
    }
    if (pool_) {
      layers.push_back(writing(halves.output, make_max_pool_layer(*pool_, target_)));
    }
    const int residual = specs_.back().epilogue.residual_slot();
    const bool is_in_place = !pool_ && halves.has_input(residual) == halves.output;
    return std::make_shared<Pipeline>(std::move(layers), is_in_place ? residual : -1, target_);
  }

 private:
  LayerPtr writing(bool halves, LayerPtr layer) const {
    if (halves && layer->facts().output != half_format) {
      return std::make_unique<NarrowingLayer>(std::move(layer), target_);
    }
    return layer;
  }

  std::vector<LayerSpec> specs_;
  std::optional<Geometry> pool_;
  const Target& target_;
  /// By layer: whether it can.
  std::vector<bool> reads_halves_;
  uint64_t possible_ = 0;
};

}  // namespace

std::unique_ptr<const HalfForm> half_chain(const std::vector<LayerSpec>& specs,
                                           const std::optional<Geometry>& pool,
                                           const std::vector<LayerPtr>& layers,
                                           const Target& target) {
  const auto is_integer = [](const LayerSpec& spec) { return spec.product.is_integer(); };
  return std::ranges::none_of(specs, is_integer)
             ? std::make_unique<ChainForm>(specs, pool, layers, target)
             : nullptr;
}

void narrow_block(const ResultBlock& floats, const ResultBlock& halves,
                  OperandKernels::Recode narrow) {
  const int64_t columns = floats.columns.size();
  if (floats.stride == columns * float_bytes && floats.stride == 2 * halves.stride) {
    return narrow(floats.data, halves.data, floats.rows.size() * columns, 0);
  }
  for (int64_t row = 0; row < floats.rows.size(); ++row) {
    narrow(floats.data + row * floats.stride, halves.data + row * halves.stride, columns, 0);
  }
}

}  // namespace ulna::cpu

// Any convolution or matrix product with constant weights, as a GEMM whose rows are output pixels
// and whose columns are output channels. These are the loops that keep data in the cache; those
// inside them are in kernels/gemm.cpp.
//
//   for each strip of output lines                  pipeline.cpp   (MC)
//     stage the strip's input, if need be           gemm_input.cpp
//     for each group, and each block of its columns                (NC)
//       for each part of the depth                                 (KC)
//         the kernel, which adds to what the part before it stored
//       the rest of the epilogue, while the block is in the cache
//
// Unlike in a BLAS, the rows are outermost. The weights were packed at load time and the rows are
// not packed at all, so nothing is done twice, and a strip's results are whole for the next layer.

#include <algorithm>
#include <numeric>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/halves/half_layers.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/kernels/thin_gemm.hpp"
#include "backends/cpu/products/gemm_input.hpp"
#include "backends/cpu/products/gemm_weights.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// The parts of a depth are added up in float32 too, so they must be few enough to lose nothing.
constexpr int64_t most_depth_parts = most_float_terms / 4;

/// A strip's scratch holds, in turn: a widened panel, the staged input, the bias and the row terms.
/// A layer that rounds its results to halves has a block of floats in place of the last two.
class GemmLayer final : public StripLayer {
 public:
  GemmLayer(const LayerSpec& spec, std::shared_ptr<const GemmWeights> weights, const Target& target)
      : kernels_(target.kernels<GemmKernels>()),
        thin_kernels_(target.kernels<ThinGemmKernels>()),
        weights_(std::move(weights)),
        input_(spec, *weights_, target),
        output_(spec),
        zero_slot_(spec.input_zero_slot),
        cache_bytes_(target.cache_bytes) {
    facts_ = {
        .geometry = spec.product.geometry, .input = input_.format(), .output = output_.format()};
    if (weights_->narrowing_offset) {
      widen_ = target.kernels<OperandKernels>().recode(DataType::int8, DataType::int16);
    }
    facts_.multiplies_halves = weights_->dot == Dot::halves;
    if (builds_halves && spec.writes_halves) {
      facts_.output = {DataType::float16};
      // The parts of a depth are added up in floats, and so are block ops done.
      if (!facts_.multiplies_halves || weights_->layout.k_groups() > most_half_terms ||
          spec.epilogue.has_block_ops()) {
        narrow_ = target.kernels<OperandKernels>().recode(DataType::float32, DataType::float16);
      }
    }
    describe_work();
  }

  int64_t scratch_bytes(int64_t lines) const override {
    const int64_t row_terms = weights_->row_sum_factor != 0 ? lines * geometry().x.output : 0;
    return widening_bytes() + input_.scratch_bytes(lines) + narrowing_bytes(lines) +
           (std::ssize(weights_->column_sums) + row_terms) * int64_t{sizeof(int32_t)};
  }

  void compute(const Strip& strip) const override {
    const int32_t zero_shift = zero_slot_ < 0 ? 0 : *strip.call.input<int32_t>(zero_slot_);
    std::byte* staged = strip.scratch + widening_bytes();
    GemmArgs args{.rows = input_.rows(strip, zero_shift, staged), .panels = {}, .epilogue = {}};
    auto* spare = reinterpret_cast<int32_t*>(staged + input_.scratch_bytes(strip.lines.size()));
    const int32_t* bias = bias_for(zero_shift, spare);

    const std::byte* first_group = args.rows.data;
    const Range channels = strip.output.columns;
    const int64_t per_group = weights_->layout.columns();
    for (int64_t group = channels.begin / per_group; group * per_group < channels.end; ++group) {
      args.rows.data = first_group + group * input_.group_bytes();
      if (weights_->row_sum_factor != 0) {
        int32_t* terms = spare + weights_->column_sums.size();
        kernels_.sum_rows(args.rows, input_.run_bytes(), weights_->row_sum_factor, terms);
        args.row_terms = terms;
      }
      const int64_t end = std::min(channels.end, (group + 1) * per_group);
      const int64_t width = columns_at_once(args.rows.count);
      for (int64_t begin = std::max(channels.begin, group * per_group); begin < end;
           begin += width) {
        multiply(args, strip, group, {begin, std::min(end, begin + width)}, bias);
      }
    }
  }

 private:
  const Geometry& geometry() const { return facts_.geometry; }

  int64_t k_granule() const { return kernels_.form(weights_->dot).k_granule; }

  /// How deep the kernel goes before its sums are stored (KC). Only floats can be stored and taken
  /// up again, and that pays only where more than one tile of rows reads each panel.
  int64_t part_k_groups(int64_t rows) const {
    if (weights_->dot == Dot::halves) {
      return most_half_terms;
    }
    const PanelLayout& layout = weights_->layout;
    if (weights_->dot != Dot::floats && weights_->dot != Dot::bfloats) {
      return layout.k_groups();
    }
    const int64_t cached =
        cost::panel_part.of(cache_bytes_) / (layout.panel_columns() * k_group_bytes);
    const bool is_cached =
        rows > kernels_.full_mr && layout.k_groups() <= most_depth_parts * cached;
    if (weights_->dot == Dot::bfloats) {
      // This kernel has no float64 for long sums, so they are always cut.
      return is_cached ? round_up(cached, k_granule()) : most_float_products;
    }
    return is_cached ? cached : layout.k_groups();
  }

  void describe_work() {
    const Geometry& shape = geometry();
    const PanelLayout& layout = weights_->layout;
    const bool is_narrow = layout.panel_columns() < kernels_.panel_vectors * kernels_.lanes;
    const int mr = is_narrow ? kernels_.narrow_mr : kernels_.full_mr;
    facts_.line_granule = shape.x.output == 1 ? mr : 1;
    facts_.channel_granule = shape.groups == 1 ? layout.panel_columns() : layout.columns();
    facts_.weight_bytes = shape.groups * layout.bytes();

    const int64_t vectors = shape.groups * layout.padded_columns() / kernels_.lanes;
    const double multiply_adds = static_cast<double>(layout.k_groups()) *
                                 (weights_->dot == Dot::words ? cost::word_slowdown : 1);
    const double cycles_per_vector =
        multiply_adds / cost::multiply_adds_per_cycle + cost::cycles_per_result;
    const double bytes_per_cycle =
        shape.output_pixels() == 1 ? cost::lone_row_bytes_per_cycle : cost::weight_bytes_per_cycle;
    facts_.cycles = static_cast<double>(shape.output_pixels() * vectors) * cycles_per_vector +
                    static_cast<double>(facts_.weight_bytes) / bytes_per_cycle;
    if (input_.is_staged()) {
      facts_.input_cycles =
          static_cast<double>(shape.y.input * input_.line_bytes()) / cost::staged_bytes_per_cycle;
    }

    // A strip's input is read once for each panel, so it should stay in the cache. But the weights
    // are read once for each strip, so heavy ones call for tall strips all the same.
    const bool heavy = facts_.weight_bytes > cost::light_weights.of(cache_bytes_);
    const int64_t input_bytes = shape.y.stride * input_.line_bytes();
    const int64_t output_bytes =
        shape.x.output * shape.output_channels * facts_.output.element_bytes();
    const int64_t cached = heavy ? cost::heavy_strip_input.of(cache_bytes_) / input_bytes
                                 : cost::strip_data.of(cache_bytes_) / (input_bytes + output_bytes);
    const int64_t least_rows = heavy ? cost::least_heavy_strip_rows : cost::least_strip_rows;
    facts_.best_lines = std::max(cached, ceil_div(least_rows, shape.x.output));
  }

  int64_t widening_bytes() const {
    const int64_t panel_bytes = weights_->layout.offset_of(weights_->layout.panel_columns());
    return widen_ != nullptr ? round_up(panel_bytes, int64_t{default_alignment}) : 0;
  }

  /// Whether results go to scratch as floats, and from there to the output as halves.
  bool narrows() const { return builds_halves && narrow_ != nullptr; }

  /// For the widest block of any strip of up to this many lines.
  int64_t narrowing_bytes(int64_t lines) const {
    const int64_t column_bytes = narrows() ? lines * geometry().x.output * float_bytes : 0;
    return std::clamp(cost::result_block.of(cache_bytes_),
                      column_bytes * weights_->layout.panel_columns(),
                      column_bytes * weights_->layout.padded_columns());
  }

  /// The bias, with a zero point that is known only now folded in.
  const int32_t* bias_for(int32_t zero_shift, int32_t* spare) const {
    const std::vector<int32_t>& sums = weights_->column_sums;
    for (size_t i = 0; i < sums.size(); ++i) {
      spare[i] = static_cast<int32_t>(weights_->bias[i] - int64_t{zero_shift} * sums[i]);
    }
    return sums.empty() ? weights_->bias.data() : spare;
  }

  /// As many as leave the results in the cache for the epilogue, or for the next part of the depth.
  int64_t columns_at_once(int64_t rows) const {
    const int64_t panel = weights_->layout.panel_columns();
    const int64_t cached = cost::result_block.of(cache_bytes_) / (rows * panel * float_bytes);
    return std::max<int64_t>(1, cached) * panel;
  }

  void multiply(GemmArgs& args, const Strip& strip, int64_t group, Range channels,
                const int32_t* bias) const {
    const PanelLayout& layout = weights_->layout;
    ResultBlock block = strip.output;
    block.data += (channels.begin - block.columns.begin) * facts_.output.element_bytes();
    block.columns = channels;
    const ResultBlock stored = block;
    if (narrows()) {
      block.data = strip.scratch + input_.scratch_bytes(strip.lines.size());
      block.stride = channels.size() * float_bytes;
    }

    const int64_t first = channels.begin - group * layout.columns();
    const int64_t padded_first = group * layout.padded_columns() + first;
    output_.prepare(args.epilogue, block, strip.call);
    if (builds_halves && facts_.output.dtype == DataType::float16 && !narrows()) {
      args.epilogue.form = OutputForm::halves;
    }
    args.epilogue.bias = bias + padded_first;
    if (!weights_->multipliers.empty()) {
      args.epilogue.multipliers = &weights_->multipliers[padded_first];
    }
    if (widen_ != nullptr) {
      multiply_widening(args, group, {first, first + channels.size()}, strip.scratch);
    } else if (!weights_->thin_columns.empty()) {
      thin_kernels_.multiply(args.rows, weights_->thin_columns.data(), layout.columns(),
                             args.epilogue);
    } else {
      args.panels = layout.view(weights_->panel(group, 0), {first, first + channels.size()});
      if (!weights_->joins.empty()) {
        args.panels.joins = &weights_->joins[weights_->joins_offset(group, first)];
      }
      multiply_in_parts(args);
    }
    output_.epilogue().apply(block, strip.call);
    if (narrows()) {
      narrow_block(block, stored, narrow_);
    }
  }

  /// What a lone row's sums lack, if the offset is not put back on each weight.
  int32_t narrowing_term(const GemmRows& row) const {
    const auto offset = static_cast<uint32_t>(*weights_->narrowing_offset);
    const auto* words = reinterpret_cast<const int16_t*>(row.data);
    const int64_t count = offset == 0 ? 0 : row.run_k_groups * k_group_bytes / 2;
    return static_cast<int32_t>(offset * std::accumulate(words, words + count, uint32_t{0}));
  }

  /// Several rows share the cost of widening a panel into scratch. One row widens as it goes.
  void multiply_widening(GemmArgs args, int64_t group, Range columns, std::byte* words) const {
    const PanelLayout& layout = weights_->layout;
    if (args.rows.is_lone_run()) {
      args.panels = {.data = weights_->panel(group, columns.begin),
                     .columns = columns.size(),
                     .panel_columns = layout.panel_columns(),
                     .k_groups = layout.k_groups(),
                     .is_narrow = true};
      const int32_t term = narrowing_term(args.rows);
      args.row_terms = &term;
      return kernels_[Dot::words](args);
    }
    for (int64_t first = columns.begin; first < columns.end; first += layout.panel_columns()) {
      const int64_t width = layout.width_at(first);
      widen_(weights_->panel(group, first), words, weights_->stored(layout.offset_of(width)),
             -*weights_->narrowing_offset);
      args.panels = {.data = words,
                     .columns = std::min(width, columns.end - first),
                     .panel_columns = width,
                     .k_groups = layout.k_groups(),
                     .next = weights_->panel(group, first + width)};
      kernels_[Dot::words](args);
      args.epilogue.output += width * facts_.output.element_bytes();
      args.epilogue.bias = static_cast<const int32_t*>(args.epilogue.bias) + width;
      args.epilogue.multipliers += args.epilogue.multipliers != nullptr ? width : 0;
    }
  }

  /// Cuts a great depth into parts, each of which adds to what the one before it stored.
  void multiply_in_parts(const GemmArgs& whole) const {
    const GemmKernels::Gemm gemm = kernels_[weights_->dot];
    const int64_t most = part_k_groups(whole.rows.count);
    if (whole.panels.k_groups <= most) {
      return gemm(whole);
    }
    const int64_t k_stride = weights_->layout.panel_columns() * k_group_bytes;
    GemmArgs part = whole;
    const auto add_part = [&](const GemmRows& rows, int64_t first_k_group) {
      const int64_t end = first_k_group + rows.k_groups();
      const bool is_last = end == whole.panels.k_groups;
      part.rows = rows;
      part.panels.first_k_group = first_k_group;
      part.panels.next = is_last ? whole.panels.next : whole.panels.data + end * k_stride;
      part.epilogue.low = is_last ? whole.epilogue.low : TileEpilogue().low;
      part.epilogue.high = is_last ? whole.epilogue.high : TileEpilogue().high;
      gemm(part);
      part.epilogue.bias = nullptr;
      part.epilogue.residual = reinterpret_cast<const float*>(whole.epilogue.output);
      part.epilogue.residual_in_halves = false;
      part.epilogue.residual_stride = whole.epilogue.output_stride / float_bytes;
    };
    for_each_depth_part(whole.rows, most, add_part, k_granule());
  }

  const GemmKernels& kernels_;
  const ThinGemmKernels& thin_kernels_;
  std::shared_ptr<const GemmWeights> weights_;
  GemmInput input_;
  LayerOutput output_;
  int zero_slot_;
  int64_t cache_bytes_;
  OperandKernels::Recode widen_ = nullptr;
  OperandKernels::Recode narrow_ = nullptr;
};

}  // namespace

LayerPtr make_gemm_layer(const LayerSpec& spec, const Target& target) {
  std::shared_ptr<const GemmWeights> weights = gemm_weights(spec, target);
  return weights->panels ? std::make_unique<GemmLayer>(spec, std::move(weights), target) : nullptr;
}

}  // namespace ulna::cpu

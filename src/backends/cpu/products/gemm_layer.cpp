#include <cstring>

#include "backends/cpu/products/gemm_weights.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// How far a kernel may read past the end of a run.
constexpr int64_t overrun_bytes = 2 * k_group_bytes;

/// Any convolution or matrix product, as a GEMM that reads windows where they lie.
///
/// Where there is padding, or the kernel wants another format, a strip's input is first staged in
/// scratch. That is one pass over data that is then read once for each tap and panel, and it leaves
/// the micro-kernel with no edge to handle and no table of pointers to follow.
class GemmLayer final : public StripLayer {
 public:
  GemmLayer(const LayerSpec& spec, std::shared_ptr<const GemmWeights> weights, const Target& target)
      : kernels_(target.kernels<GemmKernels>()),
        weights_(std::move(weights)),
        prologue_(spec.prologue),
        output_(spec),
        runs_(spec.product.geometry),
        zero_slot_(spec.input_zero_slot),
        cache_bytes_(target.cache_bytes) {
    const Geometry& geometry = spec.product.geometry;
    operand_ = operand_format(weights_->dot, spec.natural_input(), kernels_);
    facts_.geometry = geometry;
    facts_.input = spec.may_choose_input ? operand_ : spec.natural_input();
    facts_.output = output_.format();

    // A run that does not fill its last k-group is read a little past its end, where weights are
    // zero. That is harmless in scratch, but not in a caller's tensor.
    const bool reads_past_end =
        run_bytes() != run_k_groups() * k_group_bytes && !spec.may_choose_input;
    staged_ = geometry.y.is_padded() || geometry.x.is_padded() || facts_.input != operand_ ||
              reads_past_end || prologue_;
    if (weights_->dot != Dot::floats) {
      recode_ = target.kernels<OperandKernels>().recode(facts_.input.dtype, operand_.dtype);
    }
    if (weights_->narrowing_offset) {
      widen_ = target.kernels<OperandKernels>().recode(DataType::int8, DataType::int16);
    }
    pixel_bytes_ = geometry.input_channels * operand_.element_bytes();
    line_bytes_ =
        checked_multiply(staged_ ? staged_columns().size() : geometry.x.input, pixel_bytes_);
    for (int64_t tap = 0; tap < geometry.taps(); tap += runs_.taps_per_run) {
      const int64_t line = tap / geometry.x.window * geometry.y.dilation;
      const int64_t pixel = tap % geometry.x.window * geometry.x.dilation;
      run_offsets_.push_back(
          checked_add(checked_multiply(line, line_bytes_), pixel * pixel_bytes_));
    }
    describe_work();
  }

  int64_t scratch_bytes(int64_t lines) const override {
    const int64_t by_row = lines * geometry().x.output * k_group_bytes;
    const int64_t by_column = std::ssize(weights_->column_sums) * k_group_bytes;
    return widening_bytes() + staging_bytes(lines) + (weights_->row_sum_factor != 0 ? by_row : 0) +
           by_column;
  }

  void compute(const Strip& strip) const override {
    const Geometry& shape = geometry();
    const int32_t zero_shift = zero_slot_ < 0 ? 0 : *strip.call.input<int32_t>(zero_slot_);
    const Range lines = shape.y.reach(strip.lines);
    std::byte* staged = strip.scratch + widening_bytes();
    if (prologue_) {
      prologue_->compute(strip.output.rows, reinterpret_cast<float*>(staged), strip.call);
    } else if (staged_) {
      stage(strip.input, lines, zero_shift, staged);
    }
    GemmArgs args{.rows = rows_of(staged_ ? staged : strip.input[lines.begin], strip),
                  .panels = {},
                  .epilogue = {}};
    auto* spare = reinterpret_cast<int32_t*>(staged + staging_bytes(strip.lines.size()));
    const int32_t* bias = bias_for(zero_shift, spare);

    const std::byte* first_group = args.rows.data;
    const Range channels = strip.output.columns;
    const int64_t per_group = weights_->layout.columns();
    for (int64_t group = channels.begin / per_group; group * per_group < channels.end; ++group) {
      args.rows.data = first_group + group * (pixel_bytes_ / shape.groups);
      if (weights_->row_sum_factor != 0) {
        int32_t* terms = spare + weights_->column_sums.size();
        kernels_.sum_rows(args.rows, run_bytes(), weights_->row_sum_factor, terms);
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
  int64_t run_bytes() const { return runs_.elements * operand_.element_bytes(); }
  int64_t run_k_groups() const { return weights_->layout.k_groups() / runs_.count; }
  Range staged_columns() const { return geometry().x.reach({0, geometry().x.output}); }

  /// How deep a kernel may go before its sums are stored, as floats. Halves lose too much in longer
  /// sums. Deeper panels of floats would crowd the next panel and the rows out of the cache.
  int64_t most_k_groups(int64_t rows) const {
    if (weights_->dot == Dot::halves) {
      return 128;
    }
    const bool reuses_panels = weights_->dot == Dot::floats && rows > kernels_.tile_rows;
    return reuses_panels ? cache_bytes_ / 6 / (weights_->layout.panel_columns() * k_group_bytes)
                         : INT64_MAX;
  }

  void describe_work() {
    const Geometry& shape = geometry();
    const PanelLayout& layout = weights_->layout;
    const bool narrow = layout.panel_columns() < kernels_.panel_vectors * kernels_.lanes;
    facts_.line_granule = shape.x.output == 1 ? (narrow ? 8 : kernels_.tile_rows) : 1;
    facts_.channel_granule = shape.groups == 1 ? layout.panel_columns() : layout.columns();
    facts_.weight_bytes = shape.groups * layout.bytes();

    // Two vector k-groups a cycle, and a few more for each result.
    const int64_t vectors = shape.groups * layout.padded_columns() / kernels_.lanes;
    const double k_groups =
        static_cast<double>(layout.k_groups()) * (weights_->dot == Dot::words ? 1.4 : 1);
    facts_.cycles = static_cast<double>(shape.output_pixels() * vectors) * (k_groups / 2 + 3) +
                    static_cast<double>(facts_.weight_bytes) / 32;
    if (staged_) {
      facts_.input_cycles = static_cast<double>(shape.y.input * line_bytes_) / 16;
    }

    // A strip's input is read once for each panel, so it should stay in the cache. But the weights
    // are read once for each strip, so heavy ones call for tall strips all the same.
    const bool heavy = facts_.weight_bytes > cache_bytes_ / 2;
    const int64_t input_bytes = shape.y.stride * line_bytes_;
    const int64_t output_bytes =
        shape.x.output * shape.output_channels * facts_.output.element_bytes();
    const int64_t cached =
        heavy ? cache_bytes_ / 3 / input_bytes : cache_bytes_ / 8 / (input_bytes + output_bytes);
    facts_.best_lines = std::max(cached, ceil_div(heavy ? 128 : 48, shape.x.output));
  }

  int64_t widening_bytes() const {
    const int64_t panel_bytes = weights_->layout.offset_of(weights_->layout.panel_columns());
    return widen_ != nullptr ? round_up(panel_bytes, int64_t{default_alignment}) : 0;
  }

  int64_t staging_bytes(int64_t lines) const {
    const int64_t bytes = checked_multiply(geometry().y.reach({0, lines}).size(), line_bytes_);
    return staged_ ? round_up(checked_add(bytes, overrun_bytes), int64_t{default_alignment}) : 0;
  }

  /// Copies input lines into scratch, padded and in the kernel's format. `zero_shift` is the
  /// input's zero point if that is known only now.
  void stage(const ImageLines& input, Range lines, int32_t zero_shift, std::byte* staged) const {
    const bool bytes = takes_bytes(weights_->dot);
    const int32_t operand_zero = operand_.zero_point + (bytes ? zero_shift : 0);
    const int32_t offset = facts_.input.zero_point + zero_shift - operand_zero;
    const auto pad = [&](int64_t size) {
      std::memset(staged, operand_zero, size);
      staged += size;
    };
    const auto copy = [&](const std::byte* source, int64_t pixels) {
      if (recode_ != nullptr) {
        recode_(source, staged, pixels * geometry().input_channels, offset);
      } else {
        std::memcpy(staged, source, pixels * pixel_bytes_);
      }
      staged += pixels * pixel_bytes_;
    };

    const Range real_lines = geometry().y.inside(lines);
    const Range columns = staged_columns();
    const Range real_columns = geometry().x.inside(columns);
    if (real_lines.size() == 0 || real_columns.size() == 0) {
      return pad(lines.size() * line_bytes_ + overrun_bytes);
    }
    pad((real_lines.begin - lines.begin) * line_bytes_);
    if (columns.begin == 0 && columns.end == geometry().x.input) {
      copy(input[real_lines.begin], real_lines.size() * columns.size());
    } else {
      for (int64_t line = real_lines.begin; line < real_lines.end; ++line) {
        pad(-columns.begin * pixel_bytes_);
        copy(input[line], real_columns.size());
        pad((columns.end - real_columns.end) * pixel_bytes_);
      }
    }
    pad((lines.end - real_lines.end) * line_bytes_ + overrun_bytes);
  }

  GemmRows rows_of(const std::byte* data, const Strip& strip) const {
    const Geometry& shape = geometry();
    GemmRows rows{.data = data,
                  .count = strip.output.rows.size(),
                  .pixel_stride = shape.x.stride * pixel_bytes_,
                  .width = shape.x.output,
                  .line_stride = shape.y.stride * line_bytes_,
                  .run_offsets = run_offsets_.data(),
                  .run_count = runs_.count,
                  .run_k_groups = run_k_groups()};
    if (rows.width == 1) {
      rows.pixel_stride = rows.line_stride;
    }
    if (rows.line_stride == rows.width * rows.pixel_stride) {
      rows.width = GemmRows().width;
    }
    return rows;
  }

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
    return std::max<int64_t>(1, cache_bytes_ / 4 / (rows * panel * k_group_bytes)) * panel;
  }

  void multiply(GemmArgs& args, const Strip& strip, int64_t group, Range channels,
                const int32_t* bias) const {
    const PanelLayout& layout = weights_->layout;
    ResultBlock block = strip.output;
    block.data += (channels.begin - block.columns.begin) * facts_.output.element_bytes();
    block.columns = channels;

    const int64_t first = channels.begin - group * layout.columns();
    const int64_t padded_first = group * layout.padded_columns() + first;
    args.epilogue = output_.tile_epilogue(block, strip.call);
    args.epilogue.bias = bias + padded_first;
    if (!weights_->multipliers.empty()) {
      args.epilogue.multipliers = &weights_->multipliers[padded_first];
    }
    if (widen_ != nullptr) {
      multiply_widening(args, group, {first, first + channels.size()}, strip.scratch);
    } else {
      args.panels = layout.view(weights_->panel(group, 0), {first, first + channels.size()});
      multiply_in_parts(args);
    }
    output_.epilogue().apply(block, strip.call);
  }

  /// Several rows share the cost of widening a panel into scratch. One row widens as it goes.
  void multiply_widening(GemmArgs args, int64_t group, Range columns, std::byte* words) const {
    const PanelLayout& layout = weights_->layout;
    if (args.rows.is_lone_run()) {
      args.panels = {.data = weights_->panel(group, columns.begin),
                     .columns = columns.size(),
                     .panel_columns = layout.panel_columns(),
                     .k_groups = layout.k_groups(),
                     .is_narrow = true,
                     .narrowing_offset = static_cast<int16_t>(*weights_->narrowing_offset)};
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
    const int64_t most = most_k_groups(whole.rows.count);
    if (whole.panels.k_groups <= most) {
      return gemm(whole);
    }
    const int64_t run_k_groups = whole.rows.run_k_groups;
    const int64_t k_groups = ceil_div(run_k_groups, ceil_div(run_k_groups, most));
    const int64_t runs = std::max<int64_t>(1, most / run_k_groups);
    const int64_t panel_k_stride = weights_->layout.panel_columns() * k_group_bytes;
    GemmArgs part = whole;
    for (int64_t run = 0; run < runs_.count; run += runs) {
      for (int64_t k = 0; k < run_k_groups; k += k_groups) {
        part.rows.data = whole.rows.data + k * k_group_bytes;
        part.rows.run_offsets = &run_offsets_[run];
        part.rows.run_count = std::min(runs, runs_.count - run);
        part.rows.run_k_groups = std::min(k_groups, run_k_groups - k);
        part.panels.first_k_group = run * run_k_groups + k;
        const int64_t end =
            part.panels.first_k_group + part.rows.run_count * part.rows.run_k_groups;
        const bool is_last = end == whole.panels.k_groups;
        part.panels.next = is_last ? whole.panels.next : whole.panels.data + end * panel_k_stride;
        part.epilogue.low = is_last ? whole.epilogue.low : TileEpilogue().low;
        part.epilogue.high = is_last ? whole.epilogue.high : TileEpilogue().high;
        gemm(part);
        part.epilogue.bias = nullptr;
        part.epilogue.residual = reinterpret_cast<const float*>(whole.epilogue.output);
        part.epilogue.residual_stride = whole.epilogue.output_stride / k_group_bytes;
      }
    }
  }

  const GemmKernels& kernels_;
  std::shared_ptr<const GemmWeights> weights_;
  std::optional<Prologue> prologue_;
  LayerOutput output_;
  WindowRuns runs_;
  int zero_slot_;
  int64_t cache_bytes_;
  /// The input as the kernel reads it.
  ElementFormat operand_;
  bool staged_ = false;
  OperandKernels::Recode recode_ = nullptr;
  OperandKernels::Recode widen_ = nullptr;
  int64_t pixel_bytes_ = 0;
  int64_t line_bytes_ = 0;
  std::vector<int64_t> run_offsets_;
};

}  // namespace

LayerPtr make_gemm_layer(const LayerSpec& spec, const Target& target) {
  std::shared_ptr<const GemmWeights> weights = gemm_weights(spec, target);
  return weights->panels ? std::make_unique<GemmLayer>(spec, std::move(weights), target) : nullptr;
}

}  // namespace ulna::cpu

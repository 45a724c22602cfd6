#include "backends/cpu/products/gemm_input.hpp"

#include <cstring>
#include <utility>

#include "backends/cpu/cost_model.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// How far a kernel may read past the end of a run.
constexpr int64_t overrun_bytes = 2 * k_group_bytes;

}  // namespace

GemmInput::GemmInput(const LayerSpec& spec, const GemmWeights& weights, const Target& target)
    : geometry_(spec.product.geometry),
      prologue_(spec.prologue),
      runs_(geometry_),
      run_k_groups_(weights.layout.k_groups() / runs_.count),
      takes_bytes_(takes_bytes(weights.dot)),
      operand_(operand_format(weights.dot, spec.natural_input(), target.kernels<GemmKernels>())),
      stored_(spec.may_choose_input ? operand_ : spec.natural_input()),
      pixel_bytes_(geometry_.input_channels * operand_.element_bytes()) {
  // A run of integers that does not fill its last k-group is read a little past its end, where
  // weights are zero. That is harmless in scratch, but not in a caller's tensor.
  const bool reads_past_end =
      run_bytes() != run_k_groups_ * k_group_bytes && !spec.may_choose_input;
  is_staged_ = geometry_.y.is_padded() || geometry_.x.is_padded() || stored_ != operand_ ||
               reads_past_end || prologue_;
  if (weights.dot == Dot::bfloats) {
    run_padding_ = run_k_groups_ * k_group_bytes - run_bytes();
  }
  if (weights.dot != Dot::floats && !spec.reads_halves) {
    recode_ = target.kernels<OperandKernels>().recode(stored_.dtype, operand_.dtype);
  }
  line_bytes_ =
      checked_multiply(is_staged_ ? staged_columns().size() : geometry_.x.input, pixel_bytes_);
  for (int64_t tap = 0; tap < geometry_.taps(); tap += runs_.taps_per_run) {
    const int64_t line = tap / geometry_.x.window * geometry_.y.dilation;
    const int64_t pixel = tap % geometry_.x.window * geometry_.x.dilation;
    run_offsets_.push_back(checked_add(checked_multiply(line, line_bytes_), pixel * pixel_bytes_));
  }
}

int64_t GemmInput::scratch_bytes(int64_t lines) const {
  const int64_t bytes = checked_multiply(geometry_.y.reach({0, lines}).size(), line_bytes_);
  const int64_t all = checked_add(bytes, unrounded_bytes() + overrun_bytes);
  return is_staged_ ? round_up(all, int64_t{default_alignment}) : 0;
}

int64_t GemmInput::unrounded_bytes() const {
  if (!prologue_ || recode_ == nullptr) {
    return 0;
  }
  const int64_t pixel = geometry_.input_channels * float_bytes;
  return round_up(std::max(pixel, cost::passing_bytes), int64_t{default_alignment});
}

void GemmInput::run_prologue(const Strip& strip, std::byte* scratch) const {
  const Range pixels = strip.output.rows;
  auto* floats = reinterpret_cast<float*>(scratch);
  if (recode_ == nullptr) {
    return prologue_->compute(pixels, floats, strip.call);
  }
  std::byte* staged = scratch + unrounded_bytes();
  const int64_t step = unrounded_bytes() / (geometry_.input_channels * float_bytes);
  for (int64_t first = pixels.begin; first < pixels.end; first += step) {
    const Range some{first, std::min(pixels.end, first + step)};
    prologue_->compute(some, floats, strip.call);
    recode_(floats, staged + (first - pixels.begin) * pixel_bytes_,
            some.size() * geometry_.input_channels, 0);
  }
}

GemmRows GemmInput::rows(const Strip& strip, int32_t zero_shift, std::byte* scratch) const {
  const Range lines = geometry_.y.reach(strip.lines);
  if (prologue_) {
    run_prologue(strip, scratch);
    scratch += unrounded_bytes();
  } else if (is_staged_) {
    stage(strip.input, lines, zero_shift, scratch);
  }
  GemmRows rows{.data = is_staged_ ? scratch : strip.input[lines.begin],
                .count = strip.output.rows.size(),
                .pixel_stride = geometry_.x.stride * pixel_bytes_,
                .width = geometry_.x.output,
                .line_stride = geometry_.y.stride * line_bytes_,
                .run_offsets = run_offsets_.data(),
                .run_count = runs_.count,
                .run_k_groups = run_k_groups_,
                .run_padding = run_padding_};
  // Rows that lie evenly apart are one endless line, which spares the kernel its turns.
  if (rows.width == 1) {
    rows.pixel_stride = rows.line_stride;
  }
  if (rows.line_stride == rows.width * rows.pixel_stride) {
    rows.width = GemmRows().width;
  }
  return rows;
}

void GemmInput::stage(const ImageLines& input, Range lines, int32_t zero_shift,
                      std::byte* staged) const {
  const int32_t operand_zero = operand_.zero_point + (takes_bytes_ ? zero_shift : 0);
  const int32_t offset = stored_.zero_point + zero_shift - operand_zero;
  // The padding at the end of a line is written with that at the start of the next.
  int64_t padding = 0;
  const auto write_padding = [&] {
    std::memset(staged, operand_zero, padding);
    staged += std::exchange(padding, 0);
  };
  const auto pad = [&](int64_t size) { padding += size; };
  const auto copy = [&](const std::byte* source, int64_t pixels) {
    write_padding();
    if (recode_ != nullptr) {
      recode_(source, staged, pixels * geometry_.input_channels, offset);
    } else {
      std::memcpy(staged, source, pixels * pixel_bytes_);
    }
    staged += pixels * pixel_bytes_;
  };

  const Range real_lines = geometry_.y.inside(lines);
  const Range columns = staged_columns();
  const Range real_columns = geometry_.x.inside(columns);
  if (real_lines.size() == 0 || real_columns.size() == 0) {
    pad(lines.size() * line_bytes_ + overrun_bytes);
    return write_padding();
  }
  pad((real_lines.begin - lines.begin) * line_bytes_);
  if (columns.begin == 0 && columns.end == geometry_.x.input) {
    copy(input[real_lines.begin], real_lines.size() * columns.size());
  } else {
    for (int64_t line = real_lines.begin; line < real_lines.end; ++line) {
      pad(-columns.begin * pixel_bytes_);
      copy(input[line], real_columns.size());
      pad((columns.end - real_columns.end) * pixel_bytes_);
    }
  }
  pad((lines.end - real_lines.end) * line_bytes_ + overrun_bytes);
  write_padding();
}

}  // namespace ulna::cpu

#include "backends/cpu/step_product.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/kernels/long_sums.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

constexpr int64_t step_word_bytes = sizeof(int16_t);

}  // namespace

int64_t ScratchLayout::add(int64_t bytes) {
  return std::exchange(bytes_, bytes_ + round_up(bytes, int64_t{default_alignment}));
}

StepProduct::StepProduct(Value weights, int slot, Range outputs, int64_t batch,
                         const Target& target, ScratchLayout& scratch)
    : gemm_(target.kernels<GemmKernels>()),
      matvec_(target.kernels<MatVecKernels>()),
      dot_(weights.dtype() == DataType::int16 ? Dot::words : Dot::floats),
      first_output_(outputs.begin),
      depth_(weights.dim(1)),
      layout_(dot_ == Dot::words ? ceil_div(depth_, 2) : depth_, outputs.size(), target.isa),
      slot_(slot) {
  if (dot_ == Dot::words) {
    words_offset_ = scratch.add(batch * layout_.k_groups() * k_group_bytes);
  }
  const Constant& constant = weights.constant();
  if (!constant) {
    panels_offset_ = scratch.add(layout_.bytes());
    return;
  }
  // Widening to floats in every step would cost more than it saves.
  const std::optional<CompactWeights> stored = worthwhile_compact_form(constant, false, target);
  if (stored && stored->blocks.allows_rounded_input && outputs.size() == stored->rows) {
    compact_.emplace(*stored, batch, target);
    compact_offset_ = scratch.add(target.threads * compact_->scratch_bytes(1));
    return;
  }
  const Hash key = Hash().add("recurrent").add(constant.key()).add(outputs.begin).add(outputs.end);
  const auto fill = [&](std::byte* panels) { pack(constant.bytes().begin(), panels); };
  packed_ = target.shared_packed(key, constant, layout_.bytes(), fill);
}

void StepProduct::prepare(const Invocation& call) const {
  if (!packed_ && !compact_) {
    pack(call.input(slot_), call.scratch + panels_offset_);
  }
}

void StepProduct::pack(const std::byte* weights, std::byte* panels) const {
  if (dot_ == Dot::words) {
    return pack_words(weights + first_output_ * depth_ * step_word_bytes, panels);
  }
  layout_.pack(weights + first_output_ * depth_ * float_bytes, float_bytes, depth_ * float_bytes,
               {0, layout_.columns()}, panels);
}

/// Unlike `PanelLayout::pack`, it takes an odd depth, whose last k-group it fills with a zero.
void StepProduct::pack_words(const std::byte* weights, std::byte* panels) const {
  std::memset(panels, 0, layout_.bytes());
  const int64_t line_bytes = depth_ * step_word_bytes;
  for (int64_t first = 0; first < layout_.columns(); first += layout_.panel_columns()) {
    std::byte* panel = panels + layout_.offset_of(first);
    const int64_t width = layout_.width_at(first);
    const int64_t columns = std::min(width, layout_.columns() - first);
    for (int64_t column = 0; column < columns; ++column) {
      const std::byte* line = weights + (first + column) * line_bytes;
      for (int64_t k = 0; k < line_bytes; k += k_group_bytes) {
        std::memcpy(panel + k * width + column * k_group_bytes, line + k,
                    std::min(k_group_bytes, line_bytes - k));
      }
    }
    gemm_.arrange(Dot::words, panel, layout_.k_groups(), columns);
  }
}

GemmRows StepProduct::as_words(const Invocation& call, Range rows, const float* x) const {
  const int64_t line_bytes = layout_.k_groups() * k_group_bytes;
  std::byte* lines = call.scratch + words_offset_ + rows.begin * line_bytes;
  for (int64_t row = 0; row < rows.size(); ++row) {
    auto* words = reinterpret_cast<int16_t*>(lines + row * line_bytes);
    words[line_bytes / step_word_bytes - 1] = 0;
    std::transform(x + row * depth_, x + (row + 1) * depth_, words,
                   [](float steps) { return static_cast<int16_t>(steps); });
  }
  return {.data = lines,
          .count = rows.size(),
          .pixel_stride = line_bytes,
          .run_k_groups = layout_.k_groups()};
}

void StepProduct::multiply(const Invocation& call, Range rows, const float* x, float* y,
                           int64_t y_stride, bool is_reversed, StepThreads threads) const {
  if (compact_) {
    std::byte* own = call.scratch + compact_offset_ + threads.thread * compact_->scratch_bytes(1);
    return compact_->multiply({x, rows.size(), float_output(y, y_stride), [](Range, Range) {}}, own,
                              threads.pool);
  }
  const std::byte* panels =
      packed_ ? static_cast<const std::byte*>(packed_.get()) : call.scratch + panels_offset_;
  const GemmRows left =
      dot_ == Dot::words ? as_words(call, rows, x) : float_rows(x, rows.size(), depth_, depth_);
  const int64_t width = layout_.panel_columns();
  const bool is_lone = rows.size() == 1 && dot_ == Dot::floats && depth_ <= most_float_products;
  const auto multiply_panels = [&](Range range, int /*thread*/) {
    const Range columns{range.begin * width, std::min(layout_.columns(), range.end * width)};
    const GemmPanels right = layout_.view(panels, columns);
    if (is_lone) {
      matvec_.multiply(x, right, y + columns.begin, is_reversed);
    } else {
      gemm_[dot_]({left, right, float_output(y + columns.begin, y_stride)});
    }
  };
  const int64_t count = ceil_div(layout_.columns(), width);
  if (threads.pool == nullptr) {
    return multiply_panels({0, count}, 0);
  }
  parallel_for(*threads.pool, count, cycles(rows.size()) / static_cast<double>(count),
               multiply_panels);
}

double StepProduct::cycles(int64_t rows) const {
  if (compact_) {
    return compact_->cycles(rows);
  }
  const auto bytes = static_cast<double>(layout_.bytes());
  const double vectors = bytes / static_cast<double>(k_group_bytes * gemm_.lanes);
  return std::max(bytes / cost::weight_bytes_per_cycle,
                  vectors * static_cast<double>(rows) / cost::multiply_adds_per_cycle);
}

}  // namespace ulna::cpu

#include <cstring>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/matrices.hpp"
#include "backends/cpu/panels.hpp"
#include "backends/cpu/workloads.hpp"
#include "base/arithmetic.hpp"
#include "base/strided_copy.hpp"
#include "ops/integer.hpp"

namespace ulna::cpu {
namespace {

namespace operand = op::integer_operand;

/// The offset of each matrix of an operand, within the batch of the result.
Matrices matrices_of(Value x, const Shape& batch) {
  const Shape whole = concatenate(batch, {x.dim(-2), x.dim(-1)});
  return {.strides = broadcast_strides(x.shape(), whole)};
}

/// An 8-bit product whose right operand is known only at run time, as in quantised attention. A
/// task centres some rows into int16, and then one panel of columns after another.
class IntegerBatchMatMul final : public Workload {
 public:
  IntegerBatchMatMul(const Node& node, const Target& target)
      : op_(*node.op.as<op::IntegerMatMul>()),
        gemm_(target.kernels<GemmKernels>()),
        recode_a_(target.kernels<OperandKernels>().recode(node.input(0).dtype(), DataType::int16)),
        recode_b_(target.kernels<OperandKernels>().recode(node.input(1).dtype(), DataType::int16)),
        batch_(subrange(node.output().shape(), 0, node.output().rank() - 2)),
        rows_(node.output().dim(-2)),
        depth_(node.input(0).dim(-1)),
        layout_(ceil_div(depth_, 2), node.output().dim(-1), target.isa),
        a_(matrices_of(node.input(0), batch_)),
        b_(matrices_of(node.input(1), batch_)),
        result_type_(node.output().dtype()),
        has_bias_(node.input(operand::bias)),
        threads_(target.threads),
        bands_(std::max(ceil_div(rows_, cost::most_integer_band_rows),
                        std::min(ceil_div(threads_, batch_.count()),
                                 ceil_div(rows_, cost::least_integer_band_rows)))) {}

  std::vector<MemoryInfo> memory() const override {
    return {{MemoryInfo::scratch, static_cast<size_t>(threads_ * thread_bytes())}};
  }

  void run(const Invocation& call) const override {
    const int64_t vectors = layout_.bytes() / (k_group_bytes * gemm_.lanes);
    const double cycles =
        static_cast<double>(vectors * (rows_ / bands_ + cost::integer_packing_rows)) /
        cost::integer_multiply_adds_per_cycle;
    parallel_for(call.threads, batch_.count() * bands_, cycles, [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        multiply(call, task / bands_, part_of(rows_, task % bands_, bands_),
                 call.scratch + thread * thread_bytes());
      }
    });
  }

 private:
  int64_t line_bytes() const { return layout_.k_groups() * k_group_bytes; }
  int64_t aligned_lines(int64_t count) const {
    return round_up(count * line_bytes(), int64_t{default_alignment});
  }
  int64_t rows_bytes() const { return aligned_lines(ceil_div(rows_, bands_)); }
  int64_t panel_bytes() const { return aligned_lines(layout_.panel_columns()); }
  int64_t vector_bytes() const {
    return round_up(layout_.panel_columns() * k_group_bytes, int64_t{default_alignment});
  }
  int64_t thread_bytes() const { return rows_bytes() + 2 * panel_bytes() + 2 * vector_bytes(); }

  /// Writes a line of the depth as int16, with a zero to fill its last k-group.
  void centre(OperandKernels::Recode recode, const std::byte* line, int32_t zero,
              std::byte* centred) const {
    std::memset(centred + line_bytes() - k_group_bytes, 0, k_group_bytes);
    recode(line, centred, depth_, zero);
  }

  /// `spare` has the size of a panel.
  void pack(const std::byte* b, const int32_t* zeros, Range columns, std::byte* spare,
            std::byte* panel) const {
    const std::byte* lines = b + columns.begin * depth_;
    if (!op_.matmul.transpose_b) {
      StridedCopier({columns.size(), depth_}, 1, {1, layout_.columns()}, {depth_, 1})(
          b + columns.begin, panel);
      lines = panel;
    }
    for (int64_t i = 0; i < columns.size(); ++i) {
      centre(recode_b_, lines + i * depth_, zeros[columns.begin + i], spare + i * line_bytes());
    }
    layout_.pack(spare, k_group_bytes, line_bytes(), {0, columns.size()}, panel);
    gemm_.arrange(Dot::words, panel, layout_.k_groups(), columns.size());
  }

  /// The kernel reads whole vectors of these, so they are copied to where there is room.
  const void* padded(const Invocation& call, size_t slot, Range columns, std::byte* room) const {
    std::memset(room, 0, vector_bytes());
    return std::memcpy(room, call.input(slot) + columns.begin * k_group_bytes,
                       columns.size() * k_group_bytes);
  }

  TileEpilogue epilogue_for(const Invocation& call, Range columns, std::byte* room) const {
    TileEpilogue epilogue{.form = OutputForm::int32};
    if (result_type_ != DataType::int32) {
      const op::Requantize& output = op_.output;
      epilogue = {.form = requantized_form(result_type_),
                  .multipliers = static_cast<const float*>(
                      padded(call, operand::multipliers, columns, room + vector_bytes())),
                  .low = static_cast<float>(output.min - output.zero_point),
                  .high = static_cast<float>(output.max - output.zero_point),
                  .zero_point = output.zero_point};
    }
    epilogue.bias = has_bias_ ? padded(call, operand::bias, columns, room) : nullptr;
    return epilogue;
  }

  void multiply(const Invocation& call, int64_t matrix, Range rows, std::byte* scratch) const {
    std::byte* spare = scratch + rows_bytes();
    std::byte* panel = spare + panel_bytes();
    const std::byte* a = call.input(operand::input) + a_.offset_of(matrix, batch_);
    const std::byte* b = call.input(operand::weights) + b_.offset_of(matrix, batch_);
    for (int64_t row = 0; row < rows.size(); ++row) {
      centre(recode_a_, a + (rows.begin + row) * depth_, *call.input<int32_t>(operand::input_zero),
             scratch + row * line_bytes());
    }

    const auto element_bytes = static_cast<int64_t>(size_of(result_type_));
    const int64_t width = layout_.columns();
    std::byte* y = call.output() + (matrix * rows_ + rows.begin) * width * element_bytes;
    for (int64_t first = 0; first < width; first += layout_.panel_columns()) {
      const Range columns{first, std::min(width, first + layout_.panel_columns())};
      pack(b, call.input<int32_t>(operand::weight_zeros), columns, spare, panel);
      GemmArgs args{.rows = {.data = scratch,
                             .count = rows.size(),
                             .pixel_stride = line_bytes(),
                             .run_k_groups = layout_.k_groups()},
                    .panels = layout_.view(panel, {0, columns.size()}),
                    .epilogue = epilogue_for(call, columns, panel + panel_bytes())};
      args.panels.next = nullptr;
      args.epilogue.output = y + first * element_bytes;
      args.epilogue.output_stride = width * element_bytes;
      gemm_[Dot::words](args);
    }
  }

  op::IntegerMatMul op_;
  const GemmKernels& gemm_;
  OperandKernels::Recode recode_a_;
  OperandKernels::Recode recode_b_;
  Shape batch_;
  int64_t rows_;
  int64_t depth_;
  PanelLayout layout_;
  Matrices a_;
  Matrices b_;
  DataType result_type_;
  bool has_bias_;
  int64_t threads_;
  int64_t bands_;
};

/// Whether int32 holds every sum, whatever the operands turn out to be.
bool sums_fit(const Node& node) {
  const int64_t room = INT32_MAX - node.input(0).dim(-1) * largest_byte_product;
  const Value bias = node.input(operand::bias);
  if (!bias) {
    return room >= 0;
  }
  if (bias.dtype() != DataType::int32 || !bias.constant()) {
    return false;
  }
  const std::vector<int64_t> values = bias.constant().integers();
  return std::all_of(values.begin(), values.end(),
                     [&](int64_t value) { return std::abs(value) <= room; });
}

}  // namespace

WorkloadPtr make_integer_matmul(const Node& node, const Target& target) {
  if (!is_8_bit(node.input(0).dtype()) || !is_8_bit(node.input(1).dtype()) || !sums_fit(node)) {
    return nullptr;
  }
  return std::make_shared<IntegerBatchMatMul>(node, target);
}

}  // namespace ulna::cpu

#include "ops/matmul.hpp"
#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/matrices.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// A float product whose right operand is known only at run time, or differs across the batch. A
/// task packs one panel of it and uses that at once.
class BatchMatMul final : public Workload {
 public:
  BatchMatMul(const Node& node, const Neighbours& neighbours, const Target& target, Fused& fused)
      : gemm_(target.kernels<GemmKernels>()),
        batch_(subrange(node.output().shape(), 0, node.output().rank() - 2)),
        rows_(node.output().dim(-2)),
        layout_(node.input(0).dim(-1), node.output().dim(-1), target.isa),
        a_(read_matrices(node.input(0), batch_.rank(), Contiguous::rows, neighbours, fused)),
        b_(read_matrices(node.input(1), batch_.rank(), Contiguous::rows_or_columns, neighbours,
                         fused)),
        y_(write_matrices(node.output(), neighbours, fused)),
        threads_(target.threads) {
    if (node.op.as<op::MatMul>()->transpose_b) {
      std::swap(b_.strides[batch_.rank()], b_.strides[batch_.rank() + 1]);
    }
    if (node.input(2)) {
      bias_slot_ = add_input(fused.inputs, node.input(2));
    }
  }

  std::vector<MemoryInfo> memory() const override {
    return {{MemoryInfo::scratch, static_cast<size_t>(threads_ * panel_bytes())}};
  }

  void run(const Invocation& call) const override {
    const int64_t panels = ceil_div(layout_.columns(), layout_.panel_columns());
    const int64_t matrix_panels = batch_.count() * panels;
    const int64_t bands =
        std::min(ceil_div(threads_, matrix_panels), ceil_div(rows_, cost::least_strip_rows));
    const int64_t vectors = panel_bytes() / (k_group_bytes * gemm_.lanes);
    const double cycles =
        static_cast<double>(vectors * (rows_ / bands + cost::float_packing_rows)) /
        cost::multiply_adds_per_cycle;
    parallel_for(call.threads, matrix_panels * bands, cycles, [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        const int64_t column = task / bands % panels * layout_.panel_columns();
        multiply(call, task / bands / panels, part_of(rows_, task % bands, bands),
                 {column, std::min(layout_.columns(), column + layout_.panel_columns())},
                 call.scratch + thread * panel_bytes());
      }
    });
  }

 private:
  int64_t panel_bytes() const {
    return round_up(layout_.offset_of(layout_.panel_columns()), int64_t{default_alignment});
  }

  void multiply(const Invocation& call, int64_t matrix, Range rows, Range columns,
                std::byte* panel) const {
    const float* a =
        call.input<float>(a_.slot) + a_.offset_of(matrix, batch_) + rows.begin * a_.row_stride();
    const float* b = call.input<float>(b_.slot) + b_.offset_of(matrix, batch_) +
                     columns.begin * b_.column_stride();
    float* y = call.output<float>() + y_.offset_of(matrix, batch_) + rows.begin * y_.row_stride() +
               columns.begin;
    layout_.pack(reinterpret_cast<const std::byte*>(b), b_.row_stride() * float_bytes,
                 b_.column_stride() * float_bytes, {0, columns.size()}, panel);
    GemmArgs args{.rows = float_rows(a, rows.size(), a_.row_stride(), layout_.k_groups()),
                  .panels = layout_.view(panel, {0, columns.size()}),
                  .epilogue = float_output(y, y_.row_stride())};
    args.panels.next = nullptr;
    if (bias_slot_ >= 0) {
      // As a residual with one row, since that is never read past its end.
      args.epilogue.residual = call.input<float>(bias_slot_) + columns.begin;
    }
    gemm_[Dot::floats](args);
  }

  const GemmKernels& gemm_;
  Shape batch_;
  int64_t rows_;
  PanelLayout layout_;
  Matrices a_;
  Matrices b_;
  Matrices y_;
  int64_t threads_;
  int bias_slot_ = -1;
};

}  // namespace

std::optional<Fused> fuse_matmul(const Node& node, const Neighbours& neighbours,
                                 const Target& target) {
  if (node.op.as<op::MatMul>() == nullptr || node.output().dtype() != DataType::float32) {
    return std::nullopt;
  }
  Fused fused{.nodes = {&node}};
  fused.workload = std::make_shared<BatchMatMul>(node, neighbours, target, fused);
  return fused;
}

}  // namespace ulna::cpu

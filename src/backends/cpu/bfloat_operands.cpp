#include "backends/cpu/bfloat_operands.hpp"

#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

constexpr int64_t bfloat_bytes = 2;

}  // namespace

BfloatOperands::BfloatOperands(Isa isa)
    : gemm_(kernels<GemmKernels>(isa)),
      operands_(kernels<OperandKernels>(isa)),
      round_(operands_.recode(DataType::float32, DataType::bfloat16)) {}

int64_t BfloatOperands::k_groups(int64_t elements) const {
  return round_up(ceil_div(elements * bfloat_bytes, k_group_bytes),
                  gemm_.form(Dot::bfloats).k_granule);
}

void BfloatOperands::pack(const Matrix& matrix, const PanelLayout& layout,
                          std::byte* packed) const {
  const int64_t run_k_groups = k_groups(matrix.run_elements);
  for (int64_t first = 0; first < layout.columns(); first += layout.panel_columns()) {
    const int64_t columns = std::min(layout.panel_columns(), layout.columns() - first);
    const int64_t run_bytes = run_k_groups * layout.width_at(first) * k_group_bytes;
    std::byte* panel = packed + layout.offset_of(first);
    for (int64_t run = 0; run < matrix.runs; ++run) {
      const float* source = matrix.data + first * matrix.column_stride +
                            run * matrix.run_elements * matrix.depth_stride;
      operands_.pack_bfloats(source, matrix.depth_stride, matrix.column_stride, matrix.run_elements,
                             run_k_groups, columns, panel + run * run_bytes);
    }
    gemm_.arrange(Dot::bfloats, panel, layout.k_groups(), columns);
  }
}

GemmRows BfloatOperands::round(const GemmRows& floats, std::byte* target,
                               int64_t target_stride) const {
  const int64_t depth = floats.run_k_groups;
  for (int64_t row = 0; row < floats.count; ++row) {
    round_(floats.data + row * floats.pixel_stride, target + row * target_stride, depth, 0);
  }
  const int64_t run_k_groups = k_groups(depth);
  return {.data = target,
          .count = floats.count,
          .pixel_stride = target_stride,
          .run_k_groups = run_k_groups,
          .run_padding = run_k_groups * k_group_bytes - depth * bfloat_bytes};
}

}  // namespace ulna::cpu

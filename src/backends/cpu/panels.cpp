#include "backends/cpu/panels.hpp"

#include "base/arithmetic.hpp"

namespace ulna::cpu {

PanelLayout::PanelLayout(int64_t k_groups, int64_t columns, Isa isa)
    : kernels_(&kernels<OperandKernels>(isa)), k_groups_(k_groups), columns_(columns) {
  // Panels are as even as they can be: nine vectors go faster as 3 + 3 + 3 than as 4 + 4 + 1.
  const auto& gemm = kernels<GemmKernels>(isa);
  const int64_t vectors = ceil_div(columns, gemm.lanes);
  padded_columns_ = vectors * gemm.lanes;
  panel_columns_ = ceil_div(vectors, ceil_div(vectors, gemm.panel_vectors)) * gemm.lanes;
}

void PanelLayout::pack(const std::byte* source, int64_t k_stride, int64_t column_stride,
                       Range columns, std::byte* packed) const {
  for (int64_t column = columns.begin; column < columns.end; column += panel_columns_) {
    kernels_->pack_panel(source + (column - columns.begin) * column_stride, k_stride, column_stride,
                         k_groups_, std::min(panel_columns_, columns.end - column),
                         packed + offset_of(column));
  }
}

GemmRows float_rows(const float* data, int64_t count, int64_t stride, int64_t depth) {
  return {.data = reinterpret_cast<const std::byte*>(data),
          .count = count,
          .pixel_stride = stride * float_bytes,
          .run_k_groups = depth};
}

TileEpilogue float_output(float* data, int64_t stride) {
  return {.output = reinterpret_cast<std::byte*>(data), .output_stride = stride * float_bytes};
}

OutputForm requantized_form(DataType dtype) {
  switch (dtype) {
    case DataType::int8:
    case DataType::uint8:
      return OutputForm::bytes;
    case DataType::int16:
      return OutputForm::int16;
    default:
      return OutputForm::centred;
  }
}

}  // namespace ulna::cpu

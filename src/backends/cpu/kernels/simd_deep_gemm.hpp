#pragma once

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/simd_epilogue.hpp"
#include "backends/cpu/kernels/simd_sums.hpp"

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// A float GEMM that is too deep for float sums. For each block of rows and each panel, `shallow`
/// multiplies one part of the depth after another, and the parts are added up in float64.
template <int PanelVectors>
class DeepGemm {
 public:
  DeepGemm(const GemmArgs& args, GemmKernels::Gemm shallow) : args_(args), shallow_(shallow) {}

  void run() const {
    const GemmRows& all = args_.rows;
    for (int64_t column = 0; column < args_.panels.columns; column += args_.panels.panel_columns) {
      for (int64_t row = 0; row < all.count;) {
        // A block ends with its line, so that its rows lie evenly apart.
        GemmRows rows = all;
        rows.data += row / all.width * all.line_stride + row % all.width * all.pixel_stride;
        rows.count = least(block_rows, least(all.count - row, all.width - row % all.width));
        multiply_block(rows, row, column);
        row += rows.count;
      }
    }
  }

 private:
  /// Whole tiles of either height, whose sums fit the first-level cache.
  static constexpr int64_t block_rows = 24;

  static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

  void multiply_block(const GemmRows& rows, int64_t first_row, int64_t first_column) const {
    GemmPanels panel = args_.panels;
    panel.data += first_column * panel.k_groups * k_group_bytes;
    panel.columns = least(panel.panel_columns, panel.columns - first_column);
    panel.next = nullptr;

    F32 sums[block_rows][PanelVectors] = {};
    LongSum totals[block_rows][PanelVectors];
    const TileEpilogue into_sums{.output = reinterpret_cast<std::byte*>(sums),
                                 .output_stride = sizeof sums[0]};
    // A lone row of a full panel has its terms dealt out to four sums, so it can go deeper.
    const bool is_dealt_out = rows.is_lone_run() && panel.columns == PanelVectors * lanes;
    const int64_t most = is_dealt_out ? most_float_products : most_float_terms;
    for_each_depth_part(rows, most, [&](const GemmRows& part, int64_t first_k_group) {
      panel.first_k_group = args_.panels.first_k_group + first_k_group;
      shallow_({part, panel, into_sums});
      for (int64_t r = 0; r < rows.count; ++r) {
        for (int v = 0; v < PanelVectors; ++v) {
          totals[r][v] += sums[r][v];
        }
      }
    });

    const auto* bias = static_cast<const float*>(args_.epilogue.bias);
    for (int64_t r = 0; r < rows.count; ++r) {
      for_each_vector(panel.columns, [&](int64_t offset, int count) ULNA_LAMBDA {
        const int64_t column = first_column + offset;
        const F32 start = bias == nullptr ? F32{} : load(bias + column);
        const F32 result[1][1] = {{start + rounded(totals[r][offset / lanes])}};
        finish_real(result, args_.epilogue, {first_row + r, column, 1, count});
      });
    }
  }

  const GemmArgs& args_;
  GemmKernels::Gemm shallow_;
};

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

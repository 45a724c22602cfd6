// The lanes run along the depth, not across the columns, so none is idle. The price is that each
// result's lanes must be added up at the end.
//
//   for each tile of rows, and of up to four columns
//     for each vector of each run of the depth
//       sums[row][column] += the row's vector * the column's
//     store epilogue(the sum of each sum's lanes)

#include "backends/cpu/kernels/thin_gemm.hpp"

#include "backends/cpu/kernels/simd.hpp"
#include "backends/cpu/kernels/simd_rows.hpp"

namespace ulna::cpu {
namespace {

constexpr int most_columns = 4;

float finish(float sum, const TileEpilogue& epilogue, int64_t row, int64_t column) {
  if (epilogue.bias != nullptr) {
    sum += static_cast<const float*>(epilogue.bias)[column];
  }
  if (epilogue.residual != nullptr) {
    sum += epilogue.residual[row * epilogue.residual_stride + column];
  }
  return clamp(splat(sum), splat(epilogue.low), splat(epilogue.high))[0];
}

/// Rows past the end repeat the tile's first, and are dropped.
template <int Rows, int Columns>
void multiply_columns(const GemmRows& rows, const float* weights, int64_t first_column,
                      TileEpilogue epilogue) {
  const int64_t depth = rows.k_groups();
  RowWalker walker(rows);
  for (int64_t first = 0; first < rows.count; first += Rows) {
    const std::byte* starts[Rows];
    walker.take(starts, rows.count - first < Rows ? static_cast<int>(rows.count - first) : Rows);
    F32 sums[Rows][Columns] = {};
    for (int64_t run = 0; run < rows.run_count; ++run) {
      const int64_t offset = rows.run_offsets == nullptr ? 0 : rows.run_offsets[run];
      const float* column = weights + first_column * depth + run * rows.run_k_groups;
      for_each_vector(rows.run_k_groups, [&](int64_t k, auto count) ULNA_LAMBDA {
        F32 factors[Columns];
        ULNA_UNROLL
        for (int c = 0; c < Columns; ++c) {
          factors[c] = in_register(load(column + c * depth + k, count));
        }
        ULNA_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const auto* row = reinterpret_cast<const float*>(starts[r] + offset);
          const F32 input = in_register(load(row + k, count));
          ULNA_UNROLL
          for (int c = 0; c < Columns; ++c) {
            sums[r][c] = fma(input, factors[c], sums[r][c]);
          }
        }
      });
    }
    float totals[Rows][Columns];
    ULNA_UNROLL
    for (int i = 0; i < Rows * Columns; ++i) {
      totals[i / Columns][i % Columns] = sum_of_lanes(sums[i / Columns][i % Columns]);
    }
    for (int64_t row = first; row < first + Rows && row < rows.count; ++row) {
      auto* output = reinterpret_cast<float*>(epilogue.output + row * epilogue.output_stride);
      ULNA_UNROLL
      for (int c = 0; c < Columns; ++c) {
        output[first_column + c] = finish(totals[row - first][c], epilogue, row, first_column + c);
      }
    }
  }
}

void multiply(const GemmRows& rows, const float* weights, int64_t columns,
              const TileEpilogue& epilogue) {
  // Each has at least the eight sums that cover the latency, and fits 16 registers.
  constexpr decltype(&multiply_columns<8, 1>) by_columns[most_columns] = {
      multiply_columns<8, 1>, multiply_columns<6, 2>, multiply_columns<4, 3>,
      multiply_columns<2, 4>};
  for (int64_t first = 0; first < columns; first += most_columns) {
    const int64_t left = columns - first;
    by_columns[(left < most_columns ? left : most_columns) - 1](rows, weights, first, epilogue);
  }
}

}  // namespace

template <Isa>
const ThinGemmKernels& ThinGemmKernels::of() {
  static constexpr ThinGemmKernels kernels{cpu::multiply};
  return kernels;
}

template const ThinGemmKernels& ThinGemmKernels::of<this_isa>();

}  // namespace ulna::cpu

#include "backends/cpu/kernels/scan.hpp"

#include "backends/cpu/kernels/blocks.hpp"

namespace ulna::cpu {
namespace {

/// How many lines that lie side by side are summed at once. Their sums take 8 KB.
constexpr int64_t most_columns = 1024;

template <class T, class Sum>
void sum_line(int64_t size, int64_t step, const T* x, T* y) {
  Sum sum = 0;
  for (int64_t i = 0; i < size; ++i) {
    sum += x[i * step];
    y[i * step] = static_cast<T>(sum);
  }
}

template <class T, class Sum>
void sum_columns(int64_t size, int64_t step, int64_t columns, const T* x, T* y) {
  Sum sums[most_columns];
  __builtin_memset(sums, 0, columns * sizeof(Sum));
  for (int64_t row = 0; row < size; ++row) {
    for_each_block<lanes>(columns, [&](int64_t column, auto length) ULNA_LAMBDA {
      T block[length()];
      for (int i = 0; i < length; ++i) {
        sums[column + i] += x[row * step + column + i];
        block[i] = static_cast<T>(sums[column + i]);
      }
      copy_block(y + row * step + column, block);
    });
  }
}

template <class T, class Sum>
void sum_lines(Lines lines, int64_t first, int64_t step, bool is_exclusive, const void* input,
               void* output) {
  const bool is_side_by_side = lines.stride > 1;
  const int64_t at_once = is_side_by_side ? most_columns : 1;
  const int64_t size = lines.size - (is_exclusive ? 1 : 0);
  for (int64_t line = 0; line < lines.count; line += at_once) {
    const int64_t columns = lines.count - line < at_once ? lines.count - line : at_once;
    const int64_t start = first + (is_side_by_side ? line : line * lines.size);
    const T* x = static_cast<const T*>(input) + start;
    T* y = static_cast<T*>(output) + start;
    if (is_exclusive) {
      __builtin_memset(y, 0, columns * sizeof(T));
      y += size > 0 ? step : 0;
    }
    if (is_side_by_side) {
      sum_columns<T, Sum>(size, step, columns, x, y);
    } else {
      sum_line<T, Sum>(size, step, x, y);
    }
  }
}

/// Floats are summed in float64, as long_sums.hpp asks, and integers unsigned, which wraps round.
ScanKernels::Sum sum_kernel(DataType dtype) {
  switch (dtype) {
    case DataType::float32:
      return sum_lines<float, double>;
    case DataType::int32:
      return sum_lines<uint32_t, uint32_t>;
    case DataType::int64:
      return sum_lines<uint64_t, uint64_t>;
    default:
      return nullptr;
  }
}

}  // namespace

template <Isa>
const ScanKernels& ScanKernels::of() {
  static constexpr ScanKernels kernels{sum_kernel};
  return kernels;
}

template const ScanKernels& ScanKernels::of<this_isa>();

}  // namespace ulna::cpu

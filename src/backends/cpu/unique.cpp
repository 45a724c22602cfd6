// Distinct rows, by a radix sort of the rows' numbers: from the last column to the first, and in
// each from the lowest digit to the highest. No input makes that slow, as some would a hash table.

#include "ops/unique.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/kernels/ranking.hpp"
#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

/// Every column is sorted, while a comparison mostly ends at the first. So wider rows are better
/// left to the plain evaluation.
constexpr int64_t most_sorted_columns = 8;

constexpr int radix_bits = 8;
constexpr int radix = 1 << radix_bits;

/// Sorts the rows' numbers by one column, and keeps the order of ties. The two lists may trade
/// places. Digits that are the same in all keys cost nothing.
void sort_by_column(const int64_t* column, int64_t width, std::span<int64_t>& order,
                    std::span<int64_t>& spare) {
  uint64_t differing = 0;
  for (int64_t row = 0; row < std::ssize(order); ++row) {
    differing |= column[row * width] ^ column[0];
  }
  for (int shift = 0; differing != 0; shift += radix_bits, differing >>= radix_bits) {
    if (differing % radix == 0) {
      continue;
    }
    const auto digit = [&](int64_t row) {
      return (static_cast<uint64_t>(column[row * width] ^ INT64_MIN) >> shift) % radix;
    };
    int64_t starts[radix] = {};
    for (const int64_t row : order) {
      ++starts[digit(row)];
    }
    std::exclusive_scan(starts, starts + radix, starts, int64_t{0});
    for (const int64_t row : order) {
      spare[starts[digit(row)]++] = row;
    }
    std::swap(order, spare);
  }
}

/// For each row, the first that equals it.
void find_first_equals(const int64_t* keys, int64_t width, std::span<const int64_t> order,
                       int64_t* first_equals) {
  int64_t first = order[0];
  for (const int64_t row : order) {
    for (int64_t i = 0; i < width; ++i) {
      first = keys[row * width + i] == keys[first * width + i] ? first : row;
    }
    first_equals[row] = first;
  }
}

}  // namespace

WorkloadPtr make_unique_rows(const Node& node, const Target& target) {
  const TensorType x = node.input(0).type();
  const int64_t rows = x.shape[0];
  const int64_t width = x.shape[1];
  const auto float_keys =
      x.dtype == DataType::float32 ? target.kernels<RankingKernels>().keys : nullptr;
  const DenseKernel widen = target.kernels<ScalarKernels>().cast(
      float_keys != nullptr ? DataType::int32 : x.dtype, DataType::int64);
  if (widen == nullptr || width > most_sorted_columns) {
    return nullptr;
  }
  const auto run = [=, sorted = node.op.as<op::Unique>()->sorted](const Invocation& call) {
    auto* keys = reinterpret_cast<int64_t*>(call.scratch);
    int64_t* lists = keys + rows * width;
    const void* integers = call.input(0);
    if (float_keys != nullptr) {
      float_keys(call.input<float>(0), reinterpret_cast<int32_t*>(lists), rows * width);
      integers = lists;
    }
    widen({{integers}, keys, rows * width});

    std::span order(lists, rows);
    std::span spare(lists + rows, rows);
    std::iota(order.begin(), order.end(), 0);
    for (int64_t column = width - 1; column >= 0; --column) {
      sort_by_column(keys + column, width, order, spare);
    }

    auto* firsts = call.output<int64_t>(0);
    auto* places = call.output<int64_t>(1);
    auto* counts = call.output<int64_t>(2);
    std::fill_n(firsts, rows, 0);
    std::fill_n(counts, rows, 0);
    int64_t* first_equals = spare.data();
    find_first_equals(keys, width, order, first_equals);
    // In either order, the first of some equal rows comes before the others.
    int64_t distinct = 0;
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t row = sorted ? order[i] : i;
      if (first_equals[row] == row) {
        firsts[distinct] = row;
        places[row] = distinct++;
      }
      places[row] = places[first_equals[row]];
      ++counts[places[row]];
    }
    *call.output<int64_t>(3) = distinct;
  };
  const size_t list_bytes = std::max(2 * rows * sizeof(int64_t), rows * width * sizeof(int32_t));
  return workload_of(run, {scratch_of(rows * width * sizeof(int64_t) + list_bytes)});
}

}  // namespace ulna::cpu

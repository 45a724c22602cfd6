#include "ops/unique.hpp"

#include <algorithm>
#include <numeric>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "ops/sort_key.hpp"

namespace ulna::op {
namespace {

bool row_is_less(const TensorView& x, int64_t a, int64_t b) {
  const int64_t width = x.shape[1];
  for (int64_t i = 0; i < width; ++i) {
    const uint64_t in_a = sort_key(x, a * width + i);
    const uint64_t in_b = sort_key(x, b * width + i);
    if (in_a != in_b) {
      return in_a < in_b;
    }
  }
  return false;
}

/// The numbers of equal rows, ascending within each group. The groups are in ascending order.
std::vector<std::vector<int64_t>> group_rows(const TensorView& x) {
  std::vector<int64_t> order(x.shape[0]);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return row_is_less(x, a, b); });
  std::vector<std::vector<int64_t>> groups;
  for (const int64_t row : order) {
    if (groups.empty() || row_is_less(x, groups.back()[0], row)) {
      groups.emplace_back();
    }
    groups.back().push_back(row);
  }
  return groups;
}

}  // namespace

OutputTypes Unique::infer(InputTypes in) const {
  require(in[0].shape.rank() == 2, "the input {} must be a matrix", in[0]);
  const TensorType list{DataType::int64, {in[0].shape[0]}};
  return {list, list, list, {DataType::int64, {}}};
}

void Unique::evaluate(Inputs in, Outputs out) const {
  std::vector<std::vector<int64_t>> groups = group_rows(in[0]);
  if (!sorted) {
    std::sort(groups.begin(), groups.end());
  }
  set_integer(out[3], 0, std::ssize(groups));
  groups.resize(in[0].shape[0]);
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    set_integer(out[0], i, groups[i].empty() ? 0 : groups[i][0]);
    set_integer(out[2], i, std::ssize(groups[i]));
    for (const int64_t row : groups[i]) {
      set_integer(out[1], row, i);
    }
  }
}

}  // namespace ulna::op

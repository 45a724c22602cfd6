#include "summary.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {

std::optional<Statistics> statistics_of(const std::vector<double>& values) {
  Statistics statistics{INFINITY, -INFINITY, 0};
  int64_t count = 0;
  for (const double value : values) {
    if (!std::isnan(value)) {
      statistics.min = std::min(statistics.min, value);
      statistics.max = std::max(statistics.max, value);
      statistics.mean += value;
      ++count;
    }
  }
  if (count == 0) {
    return std::nullopt;
  }
  statistics.mean /= count;
  return statistics;
}

std::optional<int64_t> class_count(const TensorInfo& info, const Shape& shape) {
  const bool is_real = is_float(info.dtype) || info.quantization || size_of(info.dtype) == 1;
  if (!is_real || info.dtype == DataType::boolean || shape.count() < 2) {
    return std::nullopt;
  }
  const int64_t classes = shape.rank() == 1 ? shape[0] : shape.count() / shape[0];
  if (classes < 2 || std::find(shape.begin(), shape.end(), classes) == shape.end()) {
    return std::nullopt;
  }
  return classes;
}

std::vector<RankedClass> top_classes(const std::vector<double>& scores, int64_t classes,
                                     int64_t count, const Labels& labels) {
  std::vector<RankedClass> ranking;
  for (int64_t item = 0; item < std::ssize(scores) / classes; ++item) {
    const double* row = &scores[item * classes];
    const auto merit = [&](int64_t index) {
      return std::isnan(row[index]) ? -INFINITY : row[index];
    };
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](int64_t a, int64_t b) { return merit(a) > merit(b); });
    order.resize(std::min(count, classes));
    for (const int64_t index : order) {
      ranking.push_back({item, index, row[index], labels.empty() ? "" : labels[index]});
    }
  }
  return ranking;
}

}  // namespace ulna::cli

#pragma once

// What is worth showing of an output. Quantised elements are taken as their real values.

#include <optional>
#include <string>
#include <vector>

#include <ulna/tensor.hpp>

#include "labels.hpp"

namespace ulna::cli {

struct Statistics {
  double min;
  double max;
  double mean;
};

struct RankedClass {
  /// The index in the batch.
  int64_t item;
  int64_t index;
  double score;
  std::string label;
};

/// Over the values that are numbers. Nothing if there are none.
std::optional<Statistics> statistics_of(const std::vector<double>& values);

/// The number of classes if the output could be scores, as [classes] or [batch, classes] with
/// any further dimensions of 1.
std::optional<int64_t> class_count(const TensorInfo& info, const Shape& shape);

/// The best `count` classes of each item of the batch, best first. `labels` may be empty.
std::vector<RankedClass> top_classes(const std::vector<double>& scores, int64_t classes,
                                     int64_t count, const Labels& labels);

}  // namespace ulna::cli

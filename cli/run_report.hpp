#pragma once

// What `run` says of one set of inputs.

#include "detections.hpp"
#include "summary.hpp"
#include "support/json.hpp"
#include "using_support.hpp"

namespace ulna::cli {

struct OutputReport {
  TensorInfo info;
  Tensor tensor;
  std::vector<double> values;
  std::vector<RankedClass> top{};
  std::string file{};
};

struct RunReport {
  std::vector<OutputReport> outputs;
  /// Only for a detector.
  std::optional<std::vector<Detection>> detections{};
};

void print_report(const RunReport& report);
Json report_json(const RunReport& report);

}  // namespace ulna::cli

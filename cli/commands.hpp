#pragma once

// The subcommands. Each prints its result, and throws an Error if the exit status is to be 1.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "options.hpp"

namespace ulna::cli {

/// In the order of `Precision`.
constexpr std::array<const char*, 3> precisions{"fp32", "fp16", "bf16"};

inline std::string precision_name(Precision precision) {
  return precisions.at(static_cast<size_t>(precision));
}

struct RunFlags {
  ModelJob job;
  std::optional<std::string> labels;
  std::optional<int> top;
  double threshold = 0.5;
  std::optional<std::string> output_dir;
  bool saves_layers = false;
};

struct BenchFlags {
  ModelJob job;
  std::optional<int> runs;
  bool profile = false;
  std::optional<std::string> trace;
  std::optional<std::string> report;
};

struct InspectFlags {
  ModelJob job;
  bool dot = false;
  bool optimized = false;
};

struct CompareFlags {
  ModelJob job;
  std::vector<std::string> against;
  Precision against_precision = Precision::fp32;
  std::optional<std::string> saved;
  std::optional<double> tolerance;
};

struct ConvertFlags {
  ModelJob job;
  std::string output;
  bool portable = false;
};

void run(const RunFlags& flags);
void bench(const BenchFlags& flags);
void inspect(const InspectFlags& flags);
void check(const ModelJob& job);
void compare(const CompareFlags& flags);
void convert(const ConvertFlags& flags);
void devices(const RuntimeOptions& options, bool json);
/// `devices --test`
void test_device(const RuntimeOptions& options, bool json);

}  // namespace ulna::cli

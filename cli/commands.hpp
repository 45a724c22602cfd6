#pragma once

// The subcommands. Each prints its result, or throws an Error.

#include <optional>
#include <string>

#include "options.hpp"

namespace ulna::cli {

struct RunOptions {
  ModelJob job;
  std::optional<std::string> labels;
  std::optional<int> top;
  std::optional<std::string> output_dir;
};

struct BenchOptions {
  ModelJob job;
  std::optional<int> runs;
};

void run(const RunOptions& options);
void bench(const BenchOptions& options);
void devices(bool json);

}  // namespace ulna::cli

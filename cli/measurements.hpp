#pragma once

// What `bench` finds out.

#include <string>
#include <vector>

#include <ulna/ulna.hpp>

namespace ulna::cli {

/// The steps or kernels that bear one layer's name.
struct LayerTime {
  std::string layer;
  std::string op;
  std::string backend;
  std::vector<std::string> fused_layers;
  /// In one run.
  double ms = 0;
  int64_t multiply_adds = 0;
};

struct Measurements {
  double load_ms = 0;
  double first_run_ms = 0;
  /// In rising order.
  std::vector<double> run_ms;
  MemoryUsage memory;
  size_t peak_resident_bytes = 0;
  std::vector<Placement> placements;
  /// In the order in which they run. Empty unless the runs were profiled.
  std::vector<LayerTime> layers;

  /// By nearest rank, so it is always a time that was measured.
  double percentile(double percent) const;
  double mean_ms() const;
  double runs_per_second() const { return 1000 / mean_ms(); }
  double layers_ms() const;

  /// A title and a text for each line of the summary.
  std::vector<std::pair<std::string, std::string>> rows(const std::vector<Input>& inputs) const;
};

/// Each layer's median over the runs.
std::vector<LayerTime> layer_times(const std::vector<Profile>& runs, const Outline& outline);

}  // namespace ulna::cli

#pragma once

// What `bench` finds out.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <ulna/ulna.hpp>

namespace ulna::cli {

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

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

/// The times of some runs, in ms.
class RunTimes {
 public:
  RunTimes() = default;
  explicit RunTimes(std::vector<double> times);

  size_t count() const { return sorted_.size(); }
  /// By nearest rank, so it is always a time that was measured. These three need a run.
  double percentile(double percent) const;
  double mean() const;
  std::string text() const;

 private:
  std::vector<double> sorted_;
};

struct Measurements {
  double load_ms = 0;
  double first_run_ms = 0;
  /// The runs at shapes that the session had met before.
  RunTimes repeats;
  /// The other runs after the first. Not there unless the inputs varied.
  std::optional<RunTimes> new_shapes;
  /// Of the first of those.
  std::optional<Profile> new_shape_profile;
  MemoryUsage memory;
  size_t peak_resident_bytes = 0;
  std::vector<Placement> placements;
  /// In the order in which they run. Empty unless the runs were profiled.
  std::vector<LayerTime> layers;

  double runs_per_second() const { return 1000 / repeats.mean(); }
  double layers_ms() const;
  /// In `new_shape_profile`, which must be there.
  double planning_ms() const;
  /// All of them, the slowest first.
  std::vector<LayerTime> slowest_layers() const;

  /// A title and a text for each line of the summary.
  std::vector<std::pair<std::string, std::string>> rows(const std::vector<Input>& inputs) const;
};

/// Each layer's median over the runs.
std::vector<LayerTime> layer_times(const std::vector<Profile>& runs, const Outline& outline);

}  // namespace ulna::cli

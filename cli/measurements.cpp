#include "measurements.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "session.hpp"
#include "using_support.hpp"

namespace ulna::cli {

RunTimes::RunTimes(std::vector<double> times) : sorted_(std::move(times)) {
  std::ranges::sort(sorted_);
}

double RunTimes::percentile(double percent) const {
  const auto rank = static_cast<size_t>(std::ceil(percent * count() / 100));
  return sorted_[std::max<size_t>(rank, 1) - 1];
}

double RunTimes::mean() const { return std::reduce(sorted_.begin(), sorted_.end()) / count(); }

std::string RunTimes::text() const {
  return format("median {:.4g} ms, min {:.4g}, p90 {:.4g}, p99 {:.4g}, max {:.4g}", percentile(50),
                percentile(0), percentile(90), percentile(99), percentile(100));
}

std::vector<LayerTime> Measurements::slowest_layers() const {
  std::vector<LayerTime> sorted = layers;
  std::ranges::stable_sort(sorted, std::greater(), &LayerTime::ms);
  return sorted;
}

double Measurements::layers_ms() const {
  double total = 0;
  for (const LayerTime& layer : layers) {
    total += layer.ms;
  }
  return total;
}

double Measurements::planning_ms() const {
  std::chrono::duration<double, std::milli> total{};
  for (const ProfileEvent& event : new_shape_profile.value().events) {
    total += event.backend == "planner" ? event.duration : std::chrono::nanoseconds();
  }
  return total.count();
}

std::vector<std::pair<std::string, std::string>> Measurements::rows(
    const std::vector<Input>& inputs) const {
  std::vector<std::pair<std::string, std::string>> rows;
  const auto row = [&](std::string title, std::string text) {
    rows.emplace_back(std::move(title), std::move(text));
  };
  for (const Input& input : inputs) {
    row(new_shapes ? "last input" : "input",
        format("{}: {}", input.name, type_text(input.tensor.dtype, input.tensor.shape)));
  }
  for (const auto& [backend, count] : layers_by_backend(placements)) {
    row("layers", format("{} on {}", count, backend));
  }
  row("load", format("{:.3f} ms", load_ms));
  row("first run", format("{:.3f} ms", first_run_ms));
  if (new_shapes) {
    const auto summary = [](const RunTimes& times) {
      return format("{}; mean {:.4g} of {}", times.text(), times.mean(), times.count());
    };
    row("new shapes", new_shapes->count() > 0 ? summary(*new_shapes) : "none after the first");
    row("repeats", summary(repeats));
    if (new_shape_profile) {
      row("planning", format("{:.3f} ms for one new shape", planning_ms()));
    }
  } else {
    row("latency", repeats.text());
    row("throughput", format("{:.1f} runs/s over {} runs", runs_per_second(), repeats.count()));
  }
  row("memory", format("arena {}, weights {}, plans {}, process peak {}",
                       bytes_text(memory.arena_bytes), bytes_text(memory.weight_bytes),
                       bytes_text(memory.plan_bytes), bytes_text(peak_resident_bytes)));
  return rows;
}

std::vector<LayerTime> layer_times(const std::vector<Profile>& runs, const Outline& outline) {
  std::vector<LayerTime> layers;
  std::vector<std::vector<double>> times;
  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const ProfileEvent& event : runs[run].events) {
      const auto [entry, is_new] = positions.insert({{event.layer, event.backend}, layers.size()});
      if (is_new) {
        layers.push_back({event.layer, event.op, event.backend, event.fused_layers});
        times.emplace_back(runs.size());
      }
      times[entry->second][run] +=
          std::chrono::duration<double, std::milli>(event.duration).count();
    }
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    std::sort(times[i].begin(), times[i].end());
    layers[i].ms = times[i][runs.size() / 2];
  }
  for (const Outline::Node& node : outline.nodes) {
    // A GPU's step is many kernels, and its work cannot be laid on the first.
    const auto entry = positions.find({node.layer, node.backend});
    if (entry != positions.end() && node.backend != "opencl") {
      layers[entry->second].multiply_adds += node.multiply_adds;
    }
  }
  return layers;
}

}  // namespace ulna::cli

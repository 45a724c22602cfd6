#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "files.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "session.hpp"
#include "text.hpp"

namespace ulna::cli {
namespace {

/// Without --runs, the model runs for this long and at least this often.
constexpr double default_ms = 1000;
constexpr int fewest_runs = 5;

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Measurements {
  double load_ms = 0;
  double first_run_ms = 0;
  /// In rising order.
  std::vector<double> run_ms;
  MemoryUsage memory;
  size_t peak_resident_bytes = 0;
  std::map<std::string, int> layers_by_backend;

  /// By nearest rank, so it is always a time that was measured.
  double percentile(double percent) const {
    const auto rank = static_cast<size_t>(std::ceil(percent * run_ms.size() / 100));
    return run_ms[std::max<size_t>(rank, 1) - 1];
  }
  double mean_ms() const { return std::reduce(run_ms.begin(), run_ms.end()) / run_ms.size(); }
  double runs_per_second() const { return 1000 / mean_ms(); }
};

double time_run(Session& session, const Inputs& inputs) {
  const Stopwatch stopwatch;
  session.run(inputs.list());
  return stopwatch.ms();
}

std::vector<double> time_runs(Session& session, const Inputs& inputs, std::optional<int> runs) {
  std::vector<double> times;
  const Stopwatch total;
  while (std::ssize(times) < runs.value_or(fewest_runs) || (!runs && total.ms() < default_ms)) {
    times.push_back(time_run(session, inputs));
  }
  std::sort(times.begin(), times.end());
  return times;
}

/// getrusage would also count the process that started this one.
size_t peak_resident_bytes() {
  constexpr std::string_view key = "VmHWM:";
  const std::string status = read_file("/proc/self/status");
  const size_t position = status.find(key);
  return position == status.npos ? 0 : std::stoull(status.substr(position + key.size())) * 1024;
}

void print_text(const Measurements& measured, const Inputs& inputs) {
  const auto row = [](std::string_view title, const std::string& text) {
    print(format("{:<12}{}", title, text));
  };
  for (const Input& input : inputs.list()) {
    row("input", format("{}: {}", input.name, type_text(input.tensor.dtype, input.tensor.shape)));
  }
  for (const auto& [backend, count] : measured.layers_by_backend) {
    row("layers", format("{} on {}", count, backend));
  }
  row("load", format("{:.3f} ms", measured.load_ms));
  row("first run", format("{:.3f} ms", measured.first_run_ms));
  row("latency", format("median {:.4g} ms, min {:.4g}, p90 {:.4g}, p99 {:.4g}, max {:.4g}",
                        measured.percentile(50), measured.percentile(0), measured.percentile(90),
                        measured.percentile(99), measured.percentile(100)));
  row("throughput",
      format("{:.1f} runs/s over {} runs", measured.runs_per_second(), measured.run_ms.size()));
  row("memory",
      format("arena {}, weights {}, process peak {}", bytes_text(measured.memory.arena_bytes),
             bytes_text(measured.memory.weight_bytes), bytes_text(measured.peak_resident_bytes)));
}

Json to_json(const Measurements& measured, const Inputs& inputs) {
  Json input_list = Json::array();
  for (const Input& input : inputs.list()) {
    input_list.push_back(tensor_json(input.name, input.tensor));
  }
  const Json latency{{"min", measured.percentile(0)},   {"p50", measured.percentile(50)},
                     {"p90", measured.percentile(90)},  {"p99", measured.percentile(99)},
                     {"max", measured.percentile(100)}, {"mean", measured.mean_ms()}};
  const Json memory{{"arena_bytes", measured.memory.arena_bytes},
                    {"lower_bound_bytes", measured.memory.lower_bound_bytes},
                    {"weight_bytes", measured.memory.weight_bytes},
                    {"peak_resident_bytes", measured.peak_resident_bytes}};
  return {{"inputs", input_list},
          {"layers", measured.layers_by_backend},
          {"load_ms", measured.load_ms},
          {"first_run_ms", measured.first_run_ms},
          {"runs", measured.run_ms.size()},
          {"latency_ms", latency},
          {"runs_per_second", measured.runs_per_second()},
          {"memory", memory}};
}

}  // namespace

void bench(const BenchOptions& options) {
  const ModelJob& job = options.job;
  Measurements measured;
  const Stopwatch loading;
  Session session = load_session(job);
  measured.load_ms = loading.ms();

  const Inputs inputs(session.inputs(), job.inputs, Missing::make_up);
  measured.first_run_ms = time_run(session, inputs);
  // Before the list of times, which for a tiny model is larger than all the rest.
  measured.peak_resident_bytes = peak_resident_bytes();
  measured.run_ms = time_runs(session, inputs, options.runs);
  measured.memory = session.memory();
  for (const Placement& placement : session.placement()) {
    ++measured.layers_by_backend[placement.backend];
  }

  if (job.json) {
    print_json(to_json(measured, inputs));
  } else {
    print_text(measured, inputs);
  }
}

}  // namespace ulna::cli

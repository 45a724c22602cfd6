#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "inputs.hpp"
#include "measurements.hpp"
#include "report_page.hpp"
#include "session.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/progress.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// Without --runs, the model runs for this long and at least this often.
constexpr double default_ms = 1000;
constexpr int fewest_runs = 5;
constexpr size_t most_profiled_runs = 21;

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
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
    const double by_count = static_cast<double>(times.size()) / runs.value_or(fewest_runs);
    const double done = runs ? by_count : std::min(by_count, total.ms() / default_ms);
    show_progress("timing", static_cast<size_t>(100 * done), 100);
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

std::vector<Profile> profile_runs(Session& session, const Inputs& inputs, size_t count) {
  std::vector<Profile> profiles(count);
  for (size_t i = 0; i < count; ++i) {
    show_progress("profiling", i, count);
    session.run(inputs.list(), {.profile = &profiles[i]});
  }
  return profiles;
}

void print_layers(const Measurements& measured) {
  print(format("\n{:>10} {:>6} {:>8}  {:<10} {}", "ms", "share", "GMAC/s", "backend", "layer"));
  const double total = measured.layers_ms();
  for (const LayerTime& layer : measured.layers) {
    const double speed = static_cast<double>(layer.multiply_adds) / layer.ms / 1e6;
    const size_t fused = layer.fused_layers.size();
    print(format("{:10.4f} {:5.1f}% {:>8}  {:<10} {} ({}){}", layer.ms, 100 * layer.ms / total,
                 layer.multiply_adds > 0 ? format("{:.1f}", speed) : "", layer.backend, layer.layer,
                 layer.op, fused > 0 ? format(" and {} more", fused) : ""));
  }
}

Json layers_json(const Measurements& measured) {
  Json list = Json::array();
  for (const LayerTime& layer : measured.layers) {
    list.push_back({{"layer", layer.layer},
                    {"op", layer.op},
                    {"backend", layer.backend},
                    {"fused_layers", layer.fused_layers},
                    {"ms", layer.ms},
                    {"macs", layer.multiply_adds}});
  }
  return list;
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
          {"layers", layers_by_backend(measured.placements)},
          {"load_ms", measured.load_ms},
          {"first_run_ms", measured.first_run_ms},
          {"runs", measured.run_ms.size()},
          {"latency_ms", latency},
          {"runs_per_second", measured.runs_per_second()},
          {"memory", memory}};
}

void print_measurements(const Measurements& measured, const Inputs& inputs,
                        const BenchFlags& flags) {
  if (flags.job.json) {
    Json report = to_json(measured, inputs);
    if (flags.profile) {
      report["profile"] = layers_json(measured);
    }
    return print_json(report);
  }
  for (const auto& [title, text] : measured.rows(inputs.list())) {
    print_row(title, text);
  }
  if (flags.profile) {
    print_layers(measured);
  }
}

}  // namespace

void bench(const BenchFlags& flags) {
  const ModelJob& job = flags.job;
  Measurements measured;
  const Stopwatch loading;
  const Model model = read_model(job);
  FileGuard guard = guard_inputs(job, model);
  for (const std::optional<std::string>& output : {flags.trace, flags.report}) {
    if (output) {
      guard.writes(*output);
    }
  }
  Session session = load_session(job, model);
  measured.load_ms = loading.ms();

  Inputs inputs(model, metadata_of(model), job.inputs, Missing::make_up);
  inputs.first_run([&] { measured.first_run_ms = time_run(session, inputs); });
  // Before the list of times, which for a tiny model is larger than all the rest.
  measured.peak_resident_bytes = peak_resident_bytes();
  measured.run_ms = time_runs(session, inputs, flags.runs);
  measured.memory = session.memory();
  measured.placements = session.placement();

  std::vector<Profile> profiles;
  if (flags.profile || flags.trace || flags.report) {
    profiles = profile_runs(session, inputs, std::min(measured.run_ms.size(), most_profiled_runs));
    measured.layers = layer_times(profiles, session.outline());
  }
  print_measurements(measured, inputs, flags);
  if (flags.trace) {
    write_file(*flags.trace, profiles.back().chrome_trace());
    note("wrote " + *flags.trace);
  }
  if (flags.report) {
    write_file(*flags.report, report_page(job.model, measured, inputs.list(), session.outline()));
    note("wrote " + *flags.report);
  }
}

}  // namespace ulna::cli

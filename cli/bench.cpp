#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "inputs.hpp"
#include "measurements.hpp"
#include "profile_report.hpp"
#include "report_page.hpp"
#include "requests.hpp"
#include "session.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/progress.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// Without --runs, the model runs for this long and at least this often.
constexpr double default_ms = 1000;
constexpr size_t fewest_runs = 5;
constexpr size_t most_profiled_runs = 21;

double time_run(Session& session, Inputs& inputs, Profile* profile = nullptr) {
  inputs.advance();
  const Stopwatch stopwatch;
  session.run(inputs.list(), RunOptions{.profile = profile});
  return stopwatch.ms();
}

/// Tells when timing has gone on for long enough, and shows its progress.
class Quota {
 public:
  explicit Quota(std::optional<size_t> runs) : runs_(runs) {}

  bool is_met_by(size_t count) const {
    const double by_count = static_cast<double>(count) / runs_.value_or(fewest_runs);
    const double done = runs_ ? by_count : std::min(by_count, stopwatch_.ms() / default_ms);
    show_progress("timing", static_cast<size_t>(100 * done), 100);
    return done >= 1;
  }

 private:
  std::optional<size_t> runs_;
  Stopwatch stopwatch_;
};

/// getrusage would also count the process that started this one.
size_t peak_resident_bytes() {
  constexpr std::string_view key = "VmHWM:";
  const std::string status = read_file("/proc/self/status");
  const size_t position = status.find(key);
  return position == status.npos ? 0 : std::stoull(status.substr(position + key.size())) * 1024;
}

/// These two fill in the times and the peak of memory, and give the inputs that ran last.
std::unique_ptr<Inputs> time_one_request(Session& session, const Model& model,
                                         const BenchFlags& flags, Measurements& measured) {
  auto inputs =
      std::make_unique<Inputs>(model, metadata_of(model), flags.job.inputs, Missing::make_up);
  inputs->first_run([&] { measured.first_run_ms = time_run(session, *inputs); });
  if (!inputs->carry_if_decoding(session)) {
    inputs->carry_if_steady(session);
  }
  // Before the list of times, which for a tiny model is larger than all the rest.
  measured.peak_resident_bytes = peak_resident_bytes();
  std::vector<double> times;
  for (const Quota quota(flags.runs); !quota.is_met_by(times.size());) {
    times.push_back(time_run(session, *inputs));
  }
  measured.repeats = RunTimes(std::move(times));
  return inputs;
}

std::string shapes_text(const Inputs& inputs) {
  std::string text;
  for (const Input& input : inputs.list()) {
    text += to_string(input.tensor.shape);
  }
  return text;
}

/// A request with new shapes runs a second time, so that both kinds of time cover the same sizes.
std::unique_ptr<Inputs> time_requests(Session& session, const Model& model, const BenchFlags& flags,
                                      Requests& requests, Measurements& measured) {
  const Metadata metadata = metadata_of(model);
  std::unique_ptr<Inputs> inputs;
  State state = State::first;
  std::set<std::string> shapes_met;
  std::vector<double> new_shapes;
  std::vector<double> repeats;
  const Quota quota(flags.runs ? std::optional<size_t>(flags.runs) : requests.file_count());
  while (!quota.is_met_by(repeats.size())) {
    const std::optional<Requests::Request> request = requests.next();
    if (!request) {
      break;
    }
    inputs = std::make_unique<Inputs>(model, metadata, request->inputs, Missing::make_up, state);
    const bool is_first = repeats.empty();
    const bool wants_profile = (flags.profile || flags.trace) && !is_first && new_shapes.empty();
    Profile profile;
    double ms = 0;
    about_file(request->name, [&] {
      inputs->first_run(
          [&] { ms = time_run(session, *inputs, wants_profile ? &profile : nullptr); },
          is_first ? Guess::told : Guess::untold);
    });
    if (is_first) {
      state = inputs->carry_if_steady(session);
    }
    const bool is_new = shapes_met.insert(shapes_text(*inputs)).second;
    if (wants_profile && is_new) {
      measured.new_shape_profile = std::move(profile);
    }
    if (is_first) {
      measured.first_run_ms = ms;
    } else if (is_new) {
      new_shapes.push_back(ms);
    }
    repeats.push_back(is_new ? time_run(session, *inputs) : ms);
  }
  hide_progress();
  measured.peak_resident_bytes = peak_resident_bytes();
  measured.new_shapes = RunTimes(std::move(new_shapes));
  measured.repeats = RunTimes(std::move(repeats));
  return inputs;
}

std::vector<Profile> profile_runs(Session& session, Inputs& inputs, size_t count) {
  std::vector<Profile> profiles(count);
  for (size_t i = 0; i < count; ++i) {
    show_progress("profiling", i, count);
    time_run(session, inputs, &profiles[i]);
  }
  return profiles;
}

Json latency_json(const RunTimes& times) {
  if (times.count() == 0) {
    return nullptr;
  }
  return {{"min", times.percentile(0)},   {"p50", times.percentile(50)},
          {"p90", times.percentile(90)},  {"p99", times.percentile(99)},
          {"max", times.percentile(100)}, {"mean", times.mean()}};
}

Json to_json(const Measurements& measured, const Inputs& inputs) {
  Json input_list = Json::array();
  for (const Input& input : inputs.list()) {
    input_list.push_back(tensor_json(input.name, input.tensor));
  }
  const Json memory{{"arena_bytes", measured.memory.arena_bytes},
                    {"lower_bound_bytes", measured.memory.lower_bound_bytes},
                    {"weight_bytes", measured.memory.weight_bytes},
                    {"plan_bytes", measured.memory.plan_bytes},
                    {"peak_resident_bytes", measured.peak_resident_bytes}};
  return {{"inputs", input_list},
          {"layers", layers_by_backend(measured.placements)},
          {"load_ms", measured.load_ms},
          {"first_run_ms", measured.first_run_ms},
          {"runs", measured.repeats.count()},
          {"latency_ms", latency_json(measured.repeats)},
          {"runs_per_second", measured.runs_per_second()},
          {"memory", memory}};
}

void print_measurements(const Measurements& measured, const Inputs& inputs,
                        const BenchFlags& flags) {
  if (flags.job.json) {
    Json report = to_json(measured, inputs);
    if (const std::optional<RunTimes>& times = measured.new_shapes) {
      report["new_shapes"] = {{"runs", times->count()}, {"latency_ms", latency_json(*times)}};
    }
    if (measured.new_shape_profile) {
      report["new_shapes"]["planning_ms"] = measured.planning_ms();
    }
    if (flags.profile) {
      report.update(profile_json(measured));
    }
    return print_json(report);
  }
  for (const auto& [title, text] : measured.rows(inputs.list())) {
    print_row(title, text);
  }
  if (flags.profile) {
    print_profile(measured);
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

  Requests requests(job, model);
  const std::unique_ptr<Inputs> last =
      requests.vary() ? time_requests(session, model, flags, requests, measured)
                      : time_one_request(session, model, flags, measured);
  Inputs& inputs = *last;
  measured.memory = session.memory();
  measured.placements = session.placement();

  std::vector<Profile> profiles;
  if (flags.profile || flags.trace || flags.report) {
    profiles =
        profile_runs(session, inputs, std::min(measured.repeats.count(), most_profiled_runs));
    measured.layers = layer_times(profiles, session.outline());
  }
  print_measurements(measured, inputs, flags);
  if (flags.trace) {
    write_file(*flags.trace, measured.new_shape_profile.value_or(profiles.back()).chrome_trace());
    note("wrote " + *flags.trace);
  }
  if (flags.report) {
    write_file(*flags.report, report_page(job.model, measured, inputs.list(), session.outline()));
    note("wrote " + *flags.report);
  }
}

}  // namespace ulna::cli

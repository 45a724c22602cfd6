#include "profiler.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "errors.hpp"
#include "support/json.hpp"

namespace ulna::compat {
namespace {

support::Json event_json(const std::vector<double>& microseconds) {
  const support::Json measurement{{"type", "Measurement"}, {"raw", microseconds}, {"unit", "us"}};
  return {{"type", "Event"}, {"Wall clock time_#1", measurement}};
}

}  // namespace

void Profiler::add_run(const Profile& profile) {
  const std::lock_guard lock(mutex_);
  double& total = run_microseconds_.emplace_back();
  for (size_t i = 0; i < profile.events.size(); ++i) {
    const ProfileEvent& event = profile.events[i];
    if (i == steps_.size()) {
      steps_.push_back({format("{}_{}_#{}", event.backend, event.layer, i + 1), {}});
    }
    const double microseconds = std::chrono::duration<double, std::micro>(event.duration).count();
    steps_[i].microseconds.push_back(microseconds);
    total += microseconds;
  }
}

void Profiler::AnalyzeEventsAndWriteResults(std::ostream& out) const {
  const std::lock_guard lock(mutex_);
  out << format("{:>12} {:>12} {:>12} {:>6}  name\n", "mean (us)", "min", "max", "count");
  for (const auto& [name, times] : steps_) {
    const auto [min, max] = std::ranges::minmax(times);
    const double mean = std::reduce(times.begin(), times.end()) / times.size();
    out << format("{:12.1f} {:12.1f} {:12.1f} {:6}  {}\n", mean, min, max, times.size(), name);
  }
}

void Profiler::Print(std::ostream& out) const {
  const std::lock_guard lock(mutex_);
  support::Json runs = event_json(run_microseconds_);
  for (const StepTimes& step : steps_) {
    runs[support::to_valid_utf8(step.name)] = event_json(step.microseconds);
  }
  out << support::Json{{"ArmNN", {{"inference_measurements_#1", runs}}}}.dump(2) << '\n';
}

}  // namespace ulna::compat

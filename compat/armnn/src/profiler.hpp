#pragma once

#include <armnn/IProfiler.hpp>
#include <atomic>
#include <mutex>

#include <ulna/profile.hpp>

namespace ulna::compat {

class Profiler final : public armnn::IProfiler {
 public:
  void EnableProfiling(bool enable) override { is_enabled_ = enable; }
  bool IsProfilingEnabled() override { return is_enabled_; }
  void AnalyzeEventsAndWriteResults(std::ostream& out) const override;
  void Print(std::ostream& out) const override;

  void add_run(const Profile& profile);

 private:
  /// What a step of the plan took in each run.
  struct StepTimes {
    std::string name;
    std::vector<double> microseconds;
  };

  std::atomic<bool> is_enabled_ = false;
  mutable std::mutex mutex_;
  std::vector<double> run_microseconds_;
  std::vector<StepTimes> steps_;
};

}  // namespace ulna::compat

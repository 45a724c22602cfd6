#pragma once

#include "backends/opencl/job_builder.hpp"

namespace ulna::opencl {

/// Finds and remembers the fastest variant of each job. It is safe from many threads.
class Tuner {
 public:
  /// The index of a variant for each job: the one that is remembered, or else the default. If
  /// `tuning` is on, the jobs with nothing remembered are timed first.
  std::vector<size_t> choose(const JobBuilder& builder, const Tuning& tuning);

 private:
  std::optional<size_t> recall(const Job& job, const Target& target);
  void remember(const Job& job, size_t variant, const Target& target);

  std::mutex mutex_;
  std::unordered_map<Hash, std::string, Hash::Bucket> winners_;
};

}  // namespace ulna::opencl

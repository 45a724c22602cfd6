#include "backends/opencl/thrift.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace ulna::opencl {
namespace {

/// A program must save this share of all the estimated times. The estimates are no more exact.
constexpr double least_saving = 0.004;
/// In a long run, so many microseconds are enough.
constexpr double ample_saving = 3;
/// Estimates are fitted so as to choose well, and so flatter the variants that they do not choose.
constexpr double doubt = 1.02;

struct Assignment {
  std::vector<size_t> choices;
  /// Infinite if a job is left with no variant.
  double time = 0;
};

/// Gives each job that has a forecast its fastest variant among those with these programs.
Assignment assign(std::span<const Job> jobs, const std::set<uint64_t>& programs) {
  Assignment assignment;
  for (const Job& job : jobs) {
    const auto time_of = [&](const Variant& variant) {
      return variant.forecast && programs.contains(variant.forecast->program)
                 ? variant.forecast->microseconds * (variant.forecast->is_like_default ? 1 : doubt)
                 : HUGE_VAL;
    };
    if (!job.variants[0].forecast) {
      assignment.choices.push_back(0);
      continue;
    }
    const auto fastest = std::ranges::min_element(job.variants, {}, time_of);
    assignment.choices.push_back(fastest - job.variants.begin());
    assignment.time += time_of(*fastest);
  }
  return assignment;
}

}  // namespace

std::vector<size_t> thrifty_choices(std::span<const Job> jobs) {
  std::set<uint64_t> programs;
  for (const Job& job : jobs) {
    if (const std::optional<Forecast>& forecast = job.variants[0].forecast) {
      programs.insert(forecast->program);
    }
  }
  Assignment current = assign(jobs, programs);
  // Each round does without the program that is missed the least.
  while (true) {
    Assignment best{{}, current.time + std::min(least_saving * current.time, ample_saving)};
    std::optional<uint64_t> spared;
    for (const uint64_t program : programs) {
      std::set<uint64_t> others = programs;
      others.erase(program);
      if (Assignment without = assign(jobs, others); without.time < best.time) {
        best = std::move(without);
        spared = program;
      }
    }
    if (!spared) {
      return current.choices;
    }
    programs.erase(*spared);
    current = std::move(best);
  }
}

}  // namespace ulna::opencl

#pragma once

#include <cstdint>
#include <numeric>
#include <span>

namespace ulna {

/// How many of some equal tasks each thread takes, so that the last one ends as early as it can. A
/// thread that would still be at its first when the others are done gets none.
inline void share_by_speed(uint32_t tasks, std::span<const double> speeds,
                           std::span<uint32_t> counts) {
  const double tasks_per_speed = tasks / std::accumulate(speeds.begin(), speeds.end(), 0.0);
  for (size_t thread = 0; thread < speeds.size(); ++thread) {
    counts[thread] = static_cast<uint32_t>(tasks_per_speed * speeds[thread]);
    tasks -= counts[thread];
  }
  // Rounding down left a few. Each goes to the thread that would finish it first.
  for (; tasks > 0; --tasks) {
    size_t first = 0;
    for (size_t thread = 1; thread < speeds.size(); ++thread) {
      if ((counts[thread] + 1) * speeds[first] < (counts[first] + 1) * speeds[thread]) {
        first = thread;
      }
    }
    ++counts[first];
  }
}

}  // namespace ulna

#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

namespace ulna::bench {

/// The mean time of a call, over a burst of them.
template <class Call>
double burst_microseconds(const Call& call) {
  constexpr int calls = 1000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) {
    call();
  }
  const auto time = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::micro>(time).count() / calls;
}

/// In microseconds.
struct Overhead {
  double native;
  double more;
};

/// What a call through another API costs beyond a native one. The two take turns, and each one's
/// best burst counts.
template <class Native, class Through>
Overhead take_turns(int bursts, const Native& native, const Through& through) {
  double base = INFINITY;
  double time = INFINITY;
  for (int burst = 0; burst < bursts; ++burst) {
    base = std::min(base, burst_microseconds(native));
    time = std::min(time, burst_microseconds(through));
  }
  return {base, time - base};
}

}  // namespace ulna::bench

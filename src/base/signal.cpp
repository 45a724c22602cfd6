#include "base/signal.hpp"

#include "platform/threads.hpp"

namespace ulna {
namespace {

/// Longer than the serial stretches within a run and the gap between back-to-back runs, since
/// waking a sleeper costs tens of microseconds; short enough that an idle session uses no CPU.
constexpr std::chrono::microseconds spin_time(300);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` does nothing on most cores.
#endif
}

}  // namespace

void Signal::add(uint32_t amount) {
  value_.fetch_add(amount);
  if (sleepers_.load() > 0) {
    futex_wake_all(value_);
  }
}

bool Signal::spin_while(uint32_t old) const {
  constexpr int polls_per_clock_reading = 64;
  std::chrono::steady_clock::time_point deadline;
  for (int round = 0;; ++round) {
    for (int poll = 0; poll < polls_per_clock_reading; ++poll) {
      if (value() != old) {
        return true;
      }
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (round == 0) {
      deadline = now + spin_time;
    } else if (now > deadline) {
      return value() != old;
    }
  }
}

void Signal::sleep_while(uint32_t old) {
  while (value() == old) {
    sleep_while(old, std::chrono::hours(24));
  }
}

void Signal::sleep_while(uint32_t old, std::chrono::milliseconds at_most) {
  sleepers_.fetch_add(1);
  futex_wait(value_, old, at_most);
  sleepers_.fetch_sub(1);
}

}  // namespace ulna

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace ulna {

/// A forked child has another, and none of its parent's threads.
int process_id();

/// The core that this thread is on, or -1 if that is not known.
int current_core();

/// Moves this thread off a core, if it is there. Returns false if it may run nowhere else.
///
/// Linux tends to wake a thread on the core of the one that woke it, all the more in a virtual
/// machine, and is slow to part the two.
bool keep_off(int core);

/// How long this thread has had a core.
std::chrono::nanoseconds thread_cpu_time();

/// Sleeps if the word still holds `old`. It may wake early.
void futex_wait(std::atomic<uint32_t>& word, uint32_t old, std::chrono::milliseconds at_most);
void futex_wake_all(std::atomic<uint32_t>& word);

}  // namespace ulna

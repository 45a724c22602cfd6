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

/// A pointer of which each thread has its own, at first null. Unlike a `thread_local` of a library
/// that was loaded by dlopen, using it never ends the process for want of memory.
class ThreadSlot {
 public:
  ThreadSlot() noexcept;

  void* get() const noexcept;
  /// Returns false if there is no memory for it, which can only be so on a thread's first time.
  bool set(const void* pointer) const noexcept;

 private:
  unsigned key_ = 0;
  /// Also false while other statics are made before this one.
  bool exists_ = false;
};

/// Takes the memory that this thread needs to throw. Returns false if there is none.
///
/// Where libstdc++ was loaded by dlopen, as it is in Python, glibc would take that memory at the
/// thread's first throw, and end the process if that throw is the one for having run out.
bool prepare_to_throw() noexcept;

/// Sleeps if the word still holds `old`. It may wake early.
void futex_wait(std::atomic<uint32_t>& word, uint32_t old, std::chrono::milliseconds at_most);
void futex_wake_all(std::atomic<uint32_t>& word);

}  // namespace ulna

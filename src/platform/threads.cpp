#include "platform/threads.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <ctime>
#include <exception>

#include "platform/pages.hpp"

namespace ulna {

int process_id() { return getpid(); }

int current_core() { return sched_getcpu(); }

bool keep_off(int core) {
  cpu_set_t allowed;
  if (core < 0 || current_core() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return true;
  }
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  return sched_setaffinity(0, sizeof others, &others) == 0 &&
         sched_setaffinity(0, sizeof allowed, &allowed) == 0;
}

std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

ThreadSlot::ThreadSlot() noexcept { exists_ = pthread_key_create(&key_, nullptr) == 0; }

void* ThreadSlot::get() const noexcept { return exists_ ? pthread_getspecific(key_) : nullptr; }

bool ThreadSlot::set(const void* pointer) const noexcept {
  return exists_ && pthread_setspecific(key_, pointer) == 0;
}

bool prepare_to_throw() noexcept {
  static const ThreadSlot is_prepared;
  if (is_prepared.get() != nullptr) {
    return true;
  }
  // glibc cannot report a failure, so see first that there is room. On a thread that could get no
  // heap of its own, each of its few small blocks takes a page.
  void* volatile room = std::malloc(4 * page_bytes());
  if (room == nullptr) {
    return false;
  }
  std::free(room);
  [[maybe_unused]] const volatile int read_from_that_memory = std::uncaught_exceptions();
  is_prepared.set(&is_prepared);
  return true;
}

void futex_wait(std::atomic<uint32_t>& word, uint32_t old, std::chrono::milliseconds at_most) {
  const timespec timeout{at_most.count() / 1000, at_most.count() % 1000 * 1'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, old, &timeout, nullptr, 0);
}

void futex_wake_all(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace ulna

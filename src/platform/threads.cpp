#include "platform/threads.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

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

void futex_wait(std::atomic<uint32_t>& word, uint32_t old, std::chrono::milliseconds at_most) {
  const timespec timeout{at_most.count() / 1000, at_most.count() % 1000 * 1'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, old, &timeout, nullptr, 0);
}

void futex_wake_all(std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace ulna

#include "core/thread_pool.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <system_error>
#include <thread>
#include <vector>

#include "core/allocation.hpp"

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

/// A counter that threads can wait on. They spin briefly, then sleep.
class alignas(default_alignment) Signal {
 public:
  uint32_t value() const { return value_.load(); }

  void add(uint32_t amount) {
    value_.fetch_add(amount);
    if (sleepers_.load() > 0) {
      syscall(SYS_futex, &value_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
    }
  }

  /// Returns the new value.
  uint32_t wait_for_change(uint32_t old) {
    spin_while(old);
    while (value() == old) {
      sleepers_.fetch_add(1);
      syscall(SYS_futex, &value_, FUTEX_WAIT_PRIVATE, old, nullptr, nullptr, 0);
      sleepers_.fetch_sub(1);
    }
    return value();
  }

 private:
  void spin_while(uint32_t old) const {
    constexpr int polls_per_clock_reading = 64;
    std::chrono::steady_clock::time_point deadline;
    for (int round = 0;; ++round) {
      for (int poll = 0; poll < polls_per_clock_reading; ++poll) {
        if (value() != old) {
          return;
        }
        relax();
      }
      const auto now = std::chrono::steady_clock::now();
      if (round == 0) {
        deadline = now + spin_time;
      } else if (now > deadline) {
        return;
      }
    }
  }

  std::atomic<uint32_t> value_ = 0;
  std::atomic<int> sleepers_ = 0;
};

/// One thread's tasks. It takes them from the front, and the other threads from the back.
class alignas(default_alignment) Share {
 public:
  void assign(uint32_t begin, uint32_t end) {
    range_.store({begin, end}, std::memory_order_release);
  }

  /// Negative if none is left.
  int64_t claim(bool front) {
    Range range = range_.load(std::memory_order_relaxed);
    while (range.begin < range.end) {
      const Range rest =
          front ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1};
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
        return front ? range.begin : rest.end;
      }
    }
    return -1;
  }

 private:
  struct alignas(8) Range {
    uint32_t begin;
    uint32_t end;
  };
  std::atomic<Range> range_{};
};

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(int size) : shares_(size) {
    threads_.reserve(size);
    try {
      for (int thread = 1; thread < size; ++thread) {
        threads_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that started take over the others' shares.
    }
  }

  ~Workers() {
    stopping_ = true;
    jobs_.add(1);
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  bool started_in_this_process() const { return process_ == getpid(); }

  bool try_run(uint32_t task_count, const Task& task) {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      return false;
    }
    task_ = &task;
    const uint32_t all_done = finished_.value() + task_count;
    const uint64_t size = shares_.size();
    for (uint64_t thread = 0; thread < size; ++thread) {
      shares_[thread].assign(task_count * thread / size, task_count * (thread + 1) / size);
    }
    jobs_.add(1);
    work(0);
    for (uint32_t done = finished_.value(); done != all_done;) {
      done = finished_.wait_for_change(done);
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  void serve(int thread) {
    for (uint32_t job = jobs_.wait_for_change(0); !stopping_; job = jobs_.wait_for_change(job)) {
      work(thread);
    }
  }

  /// `task_` is read only after a claim. The job cannot end until that task is reported, so even a
  /// worker that arrives a job late calls the right function.
  void work(int thread) noexcept {
    uint32_t done = 0;
    for (size_t distance = 0; distance < shares_.size(); ++distance) {
      Share& share = shares_[(thread + distance) % shares_.size()];
      for (int64_t task = 0; (task = share.claim(distance == 0)) >= 0; ++done) {
        (*task_)(task, thread);
      }
    }
    if (done > 0) {
      finished_.add(done);
    }
  }

  Signal jobs_;
  Signal finished_;
  std::vector<Share> shares_;
  std::vector<std::thread> threads_;
  const pid_t process_ = getpid();
  std::atomic<bool> stopping_ = false;
  alignas(default_alignment) std::atomic<bool> busy_ = false;
  const Task* task_ = nullptr;
};

ThreadPool::ThreadPool(int size)
    : size_(size), workers_(size > 1 ? std::make_unique<Workers>(size) : nullptr) {}

ThreadPool::~ThreadPool() {
  if (workers_ && !workers_->started_in_this_process()) {
    // A forked child has no workers to join.
    [[maybe_unused]] const Workers* abandoned = workers_.release();
  }
}

void ThreadPool::run(int64_t task_count, Task task) {
  const bool shareable = workers_ && task_count > 1 && task_count <= INT32_MAX;
  if (shareable && workers_->try_run(task_count, task)) {
    return;
  }
  for (int64_t index = 0; index < task_count; ++index) {
    task(index, 0);
  }
}

}  // namespace ulna

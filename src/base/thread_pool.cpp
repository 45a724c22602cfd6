#include "base/thread_pool.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/signal.hpp"
#include "base/task_shares.hpp"
#include "platform/cores.hpp"
#include "platform/threads.hpp"

namespace ulna {
namespace {

using namespace std::chrono_literals;

/// Tells a worker when it has to share its core. It would then lose the core in the middle of a
/// task and hold everybody up for a whole time slice, so it helps more by resting.
class CoreWatch {
 public:
  /// To be called after a sleep, which is not time lost.
  void restart() {
    since_ = Clock::now();
    cpu_time_ = thread_cpu_time();
  }

  /// Whether it has had its core for under two thirds of the time.
  bool has_lost_time() {
    const Clock::duration passed = Clock::now() - since_;
    if (passed < shortest_watch) {
      return false;
    }
    const Clock::duration before = cpu_time_;
    restart();
    return (cpu_time_ - before) * 3 < passed * 2;
  }

  /// Short the first time, and longer for as long as the trouble comes straight back.
  std::chrono::milliseconds next_rest() {
    const Clock::time_point now = Clock::now();
    rest_ =
        now < last_trouble_ + rest_ + calm_time ? std::min(rest_ * 4, longest_rest) : first_rest;
    last_trouble_ = now;
    return rest_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// About a time slice. Asking for a thread's CPU time is a system call.
  static constexpr auto shortest_watch = 2ms;
  /// After so long at work with no trouble, the next is taken for new.
  static constexpr auto calm_time = 20ms;
  static constexpr auto first_rest = 1ms;
  static constexpr auto longest_rest = 64ms;

  Clock::time_point since_ = Clock::now();
  Clock::duration cpu_time_ = thread_cpu_time();
  Clock::time_point last_trouble_;
  std::chrono::milliseconds rest_ = first_rest;
};

/// A worker's wait for the next job. Waking can take longer than a layer, so where jobs have been
/// coming after short pauses, as when each request is planned first, it spins through those too.
class Waiter {
 public:
  bool has_slept_for(Signal& jobs, uint32_t last_job) {
    if (jobs.spin_while(last_job)) {
      return false;
    }
    const Clock::time_point end_of_short = Clock::now() + longest_short_pause;
    while (was_short_ && Clock::now() < end_of_short) {
      if (jobs.spin_while(last_job)) {
        return false;
      }
    }
    jobs.sleep_while(last_job);
    was_short_ = Clock::now() < end_of_short;
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Most models are planned in less, and a worker that spins so long in vain wastes little.
  static constexpr std::chrono::milliseconds longest_short_pause{3};

  bool was_short_ = false;
};

/// One thread's tasks. It takes them from the front, and the other threads from the back.
///
/// A cache line can take a quarter of a microsecond from core to core, and a job only a few. So all
/// that a thread needs to start is on this one line.
class alignas(default_alignment) Share {
 public:
  void assign(const ThreadPool::Task& task, uint32_t begin, uint32_t end) {
    task_.emplace(task);
    range_.store({begin, end}, std::memory_order_release);
  }

  /// Negative if none is left.
  int64_t claim(bool front) {
    // The owner starts with a guess. A load would fetch the line once to read and again to write.
    Range range = front ? Range{0, 1} : range_.load(std::memory_order_relaxed);
    while (range.begin < range.end) {
      const Range rest =
          front ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1};
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
        return front ? range.begin : rest.end;
      }
    }
    return -1;
  }

  /// Only after a claim. The job cannot end until that task is reported, so even a worker that
  /// arrives a job late calls the right function.
  void run(int64_t index, int thread) const { (*task_)(index, thread); }

 private:
  struct alignas(8) Range {
    uint32_t begin;
    uint32_t end;
  };
  std::atomic<Range> range_{};
  std::optional<ThreadPool::Task> task_;
};

/// The cluster of each thread. Nothing unless there is a core for each.
std::vector<const Cluster*> homes_of(size_t threads, std::span<const Cluster> clusters) {
  std::vector<const Cluster*> homes;
  for (const Cluster& cluster : clusters) {
    for (size_t core = 0; core < cluster.cores.size() && homes.size() < threads; ++core) {
      homes.push_back(&cluster);
    }
  }
  return homes.size() == threads ? homes : std::vector<const Cluster*>();
}

}  // namespace

class ThreadPool::Workers {
 public:
  Workers(int size, std::span<const Cluster> clusters) : shares_(size) {
    const std::vector<const Cluster*> homes = homes_of(size, clusters);
    if (!homes.empty() && homes.front() != homes.back()) {
      for (const Cluster* home : homes) {
        speeds_.push_back(home->speed);
      }
      counts_.resize(size);
    }
    threads_.reserve(size);
    try {
      for (int thread = 1; thread < size; ++thread) {
        threads_.emplace_back(
            [this, thread, cores = homes.empty() ? std::vector<int>() : homes[thread]->cores] {
              if (!cores.empty()) {
                confine_to(cores);
              }
              serve(thread);
            });
      }
    } catch (const std::exception& error) {
      stop();
      fail(ErrorKind::limit, "only {} of {} threads could be started ({}); ask for fewer",
           threads_.size() + 1, size, error.what());
    }
  }

  ~Workers() { stop(); }

  bool started_in_this_process() const { return process_ == process_id(); }

  bool try_run(uint32_t task_count, const Task& task) {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      return false;
    }
    if (const int core = current_core(); core != callers_core_.load(std::memory_order_relaxed)) {
      callers_core_.store(core, std::memory_order_relaxed);
    }
    const uint32_t all_done = finished_.value() + task_count;
    assign(task_count, task);
    jobs_.add(1);
    work(0);
    for (uint32_t done = finished_.value(); done != all_done; done = finished_.value()) {
      if (!finished_.spin_while(done)) {
        finished_.sleep_while(done);
      }
    }
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    has_failed_.store(false, std::memory_order_relaxed);
    busy_.store(false, std::memory_order_release);
    if (failure) {
      std::rethrow_exception(failure);
    }
    return true;
  }

 private:
  void assign(uint32_t task_count, const Task& task) {
    const uint64_t size = shares_.size();
    if (speeds_.empty()) {
      for (uint64_t thread = 0; thread < size; ++thread) {
        shares_[thread].assign(task, task_count * thread / size, task_count * (thread + 1) / size);
      }
      return;
    }
    share_by_speed(task_count, speeds_, counts_);
    for (uint32_t thread = 0, begin = 0; thread < size; begin += counts_[thread++]) {
      shares_[thread].assign(task, begin, begin + counts_[thread]);
    }
  }

  void stop() {
    stop_.add(1);
    jobs_.add(1);
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  void serve(int thread) {
    CoreWatch watch;
    Waiter waiter;
    for (uint32_t job = 0; stop_.value() == 0;) {
      if (waiter.has_slept_for(jobs_, job)) {
        watch.restart();
      }
      job = jobs_.value();
      if (keep_off(callers_core_.load(std::memory_order_relaxed)) && !watch.has_lost_time()) {
        work(thread);
      } else {
        stop_.sleep_while(0, watch.next_rest());
        watch.restart();
      }
    }
  }

  void work(int thread) noexcept {
    for (size_t distance = 0; distance < shares_.size(); ++distance) {
      const size_t owner = (thread + distance) % shares_.size();
      // A slow thread would still be at that task when its owner had done all the others.
      if (!speeds_.empty() && speeds_[thread] < speeds_[owner]) {
        continue;
      }
      uint32_t done = 0;
      Share& share = shares_[owner];
      for (int64_t task = 0; (task = share.claim(distance == 0)) >= 0; ++done) {
        try {
          share.run(task, thread);
        } catch (...) {
          if (!has_failed_.exchange(true)) {
            failure_ = std::current_exception();
          }
        }
      }
      if (done > 0) {
        finished_.add(done);
      }
    }
  }

  Signal jobs_;
  Signal finished_;
  Signal stop_;
  std::vector<Share> shares_;
  /// By thread. Empty if all are alike.
  std::vector<double> speeds_;
  std::vector<std::thread> threads_;
  const int process_ = process_id();
  std::atomic<int> callers_core_ = -1;
  /// Workers do not read this line, so it stays with the caller.
  alignas(default_alignment) std::atomic<bool> busy_ = false;
  std::atomic<bool> has_failed_ = false;
  /// What the job's first failed task threw.
  std::exception_ptr failure_;
  /// Where speeds differ: the tasks of each thread in this job.
  std::vector<uint32_t> counts_;
};

ThreadPool::ThreadPool(int size) : ThreadPool(size, {}) {}

ThreadPool::ThreadPool(int size, std::span<const Cluster> clusters)
    : size_(size), workers_(size > 1 ? std::make_unique<Workers>(size, clusters) : nullptr) {}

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

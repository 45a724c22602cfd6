#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include <ulna/session.hpp>

namespace ulna {

/// Threads that take jobs from a bounded queue, by priority and else in order.
class RunQueue {
 public:
  /// It must not throw.
  using Job = std::function<void()>;

  /// Throws an Error of the kind `limit` unless all the threads start.
  RunQueue(int threads, size_t length);

  /// Waits while the queue is full. If a stop is requested meanwhile, the caller does the job,
  /// which is then expected to end at once.
  void push(Job job, Priority priority, const std::stop_token& stop);

  bool started_in_this_process() const;

 private:
  struct Lane {
    std::deque<Job> jobs;
    /// The turns that it has had since a lower lane had one.
    int streak = 0;
  };

  void start_thread();
  void serve(const std::stop_token& stop);
  Job pop();

  size_t length_;
  int process_;
  std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::condition_variable_any has_room_;
  std::condition_variable has_started_;
  /// Empty until the thread that was started last has told.
  std::optional<bool> newest_is_ready_;
  /// By priority.
  std::array<Lane, 3> lanes_;
  size_t waiting_ = 0;
  /// Last, so that they end before the rest does.
  std::vector<std::jthread> threads_;
};

}  // namespace ulna

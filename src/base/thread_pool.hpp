#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/function_ref.hpp"

namespace ulna {

struct Cluster;

/// Runs the tasks of one job at a time on the calling thread and some workers.
///
/// Each thread starts on its own share of the tasks, so that it meets the same data layer after
/// layer, and then takes what the others have left. The caller waits for tasks and never for
/// threads: a worker that is asleep, descheduled or lost in a fork only costs its share. One that
/// has no core to itself stays out of the way.
class ThreadPool {
 public:
  /// Gets the task's index and the thread's, which is below `size()`. It should take no memory:
  /// no meter sees a worker's. One that must, calls `prepare_to_throw` first.
  using Task = FunctionRef<void(int64_t task, int thread)>;

  /// The size counts the calling thread. Throws an Error of the kind `limit` unless all start.
  explicit ThreadPool(int size);
  /// For cores that differ in speed. The threads take the fastest first, and the caller counts as
  /// the first of them. Each worker stays in its cluster, has a share that suits its speed, and
  /// takes no task from a faster thread. With more threads than cores, all count as alike.
  ThreadPool(int size, std::span<const Cluster> clusters);
  ~ThreadPool();

  int size() const { return size_; }

  /// Returns when all tasks are done. If the pool is busy, the caller does them all, as thread 0.
  /// If tasks throw, this throws what one of them did, and others may not have been done.
  void run(int64_t task_count, Task task);

 private:
  class Workers;

  int size_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace ulna

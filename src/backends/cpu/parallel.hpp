#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "backends/cpu/cost_model.hpp"
#include "base/arithmetic.hpp"
#include "base/thread_pool.hpp"

namespace ulna::cpu {

/// At most as many tasks as are worthwhile, and equally many for each thread that has any.
inline int64_t even_task_count(double worthwhile, int threads) {
  const auto tasks =
      static_cast<int64_t>(std::min<double>(worthwhile, threads * cost::most_tasks_per_thread));
  if (threads == 1 || tasks <= 1) {
    return 1;
  }
  return tasks < threads ? tasks : tasks - tasks % threads;
}

/// How many tasks to cut work of about this many processor cycles into.
inline int64_t task_count(double cycles, int threads) {
  return even_task_count(cycles / cost::least_task_cycles, threads);
}

/// The same for a layer of images, whose neighbours are cut the same way.
inline int64_t image_task_count(double cycles, int threads) {
  // This many make the least of cycles / n + n * cycles_per_joining_thread.
  const double joining = std::sqrt(cycles / cost::cycles_per_joining_thread);
  return even_task_count(
      std::max(std::min<double>(joining, threads), cycles / cost::least_spare_task_cycles),
      threads);
}

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// One of `parts` nearly equal parts of `count` items.
inline Range part_of(int64_t count, int64_t part, int64_t parts) {
  if (parts == 1) {
    return {0, count};  // The divisions would show in a step that takes 100 ns.
  }
  return {count * part / parts, count * (part + 1) / parts};
}

/// Calls `body(range, thread)` on ranges that cover `count` items, in parallel if that pays.
template <class Body>
void parallel_for(ThreadPool& threads, int64_t count, double cycles_per_item, const Body& body) {
  const double cycles = static_cast<double>(count) * cycles_per_item;
  const int64_t tasks = std::min(count, task_count(cycles, threads.size()));
  threads.run(tasks, [&](int64_t task, int thread) { body(part_of(count, task, tasks), thread); });
}

/// Calls `body(range)` on ranges that cover `count` items and start at multiples of `grain`.
template <class Body>
void parallel_for_grains(ThreadPool& threads, int64_t count, int64_t grain, double cycles_per_item,
                         const Body& body) {
  const double cycles_per_grain = cycles_per_item * static_cast<double>(grain);
  parallel_for(threads, ceil_div(count, grain), cycles_per_grain, [&](Range grains, int) {
    body(Range{grains.begin * grain, std::min(count, grains.end * grain)});
  });
}

/// Cuts a range of items that lie in rows of `width` at the rows' ends: `body(row, columns)`.
template <class Body>
void for_each_row(Range items, int64_t width, const Body& body) {
  for (int64_t row = items.begin / width; row * width < items.end; ++row) {
    body(row, Range{std::max<int64_t>(items.begin - row * width, 0),
                    std::min(items.end - row * width, width)});
  }
}

}  // namespace ulna::cpu

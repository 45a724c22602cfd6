#include "runtime/run_queue.hpp"

#include <new>
#include <utility>

#include "base/error.hpp"
#include "platform/threads.hpp"

namespace ulna {
namespace {

constexpr int longest_streak = 3;

}  // namespace

RunQueue::RunQueue(int threads, size_t length) : length_(length), process_(process_id()) {
  try {
    while (std::ssize(threads_) < threads) {
      start_thread();
    }
  } catch (const std::exception& error) {
    fail(ErrorKind::limit, "a thread for run_async could not be started: {}", error.what());
  }
}

/// It waits for the thread, which must be able to throw before a job can use the memory up.
void RunQueue::start_thread() {
  std::unique_lock lock(mutex_);
  newest_is_ready_.reset();
  threads_.emplace_back([this](const std::stop_token& stop) {
    const bool is_ready = prepare_to_throw();
    {
      const std::lock_guard report(mutex_);
      newest_is_ready_ = is_ready;
    }
    has_started_.notify_all();
    serve(stop);
  });
  has_started_.wait(lock, [&] { return newest_is_ready_.has_value(); });
  if (newest_is_ready_ != true) {
    throw std::bad_alloc();
  }
}

bool RunQueue::started_in_this_process() const { return process_ == process_id(); }

void RunQueue::push(Job job, Priority priority, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!has_room_.wait(lock, stop, [&] { return waiting_ < length_; })) {
    lock.unlock();
    return job();
  }
  lanes_.at(static_cast<size_t>(priority)).jobs.push_back(std::move(job));
  ++waiting_;
  has_job_.notify_one();
}

RunQueue::Job RunQueue::pop() {
  size_t lower = waiting_--;
  for (auto lane = lanes_.rbegin();; ++lane) {
    lower -= lane->jobs.size();
    if (!lane->jobs.empty() && (lower == 0 || lane->streak < longest_streak)) {
      lane->streak = lower == 0 ? 0 : lane->streak + 1;
      Job job = std::move(lane->jobs.front());
      lane->jobs.pop_front();
      return job;
    }
    lane->streak = 0;
  }
}

void RunQueue::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_job_.wait(lock, stop, [&] { return waiting_ > 0; })) {
    Job job = pop();
    has_room_.notify_one();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
  }
}

}  // namespace ulna

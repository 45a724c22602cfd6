#include "runtime/devices.hpp"

#include <algorithm>

#include "backends/plugin/plugin_backend.hpp"
#include "base/error.hpp"
#include "platform/cores.hpp"
#include "platform/host.hpp"
#include "runtime/run_queue.hpp"

namespace ulna {
namespace {

constexpr int most_threads = 1024;

/// Stands in for a backend that did not start, so that `placement()` can say why.
class AbsentBackend final : public Backend {
 public:
  AbsentBackend(std::string name, std::string reason) : reason_(std::move(reason)) {
    info_.name = std::move(name);
  }

  const BackendInfo& info() const override { return info_; }
  std::optional<std::string> objection(const Node&) const override { return reason_; }
  WorkloadPtr create_workload(const Node&, const CompileContext&) const override {
    fail(ErrorKind::device, "{}", reason_);
  }

 private:
  BackendInfo info_;
  std::string reason_;
};

}  // namespace

Devices::Devices(std::vector<std::unique_ptr<Backend>> backends, std::vector<LateBackend> late,
                 const RuntimeOptions& options)
    : log_(options.log),
      allocators_(options.allocators),
      async_threads_(options.async_threads),
      async_queue_length_(options.async_queue_length) {
  if (async_threads_ < 1 || async_threads_ > most_threads) {
    fail(ErrorKind::invalid_option, "async_threads is {}; it must be from 1 to {}", async_threads_,
         most_threads);
  }
  if (async_queue_length_ < 1) {
    fail(ErrorKind::invalid_option, "async_queue_length is {}; it must be 1 or more",
         async_queue_length_);
  }
  for (std::unique_ptr<Backend>& backend : backends) {
    entries_.push_back({{backend->info().name, {}}, std::move(backend)});
  }
  for (LateBackend& backend : late) {
    entries_.push_back({std::move(backend)});
  }
  for (const std::string& place : options.plugins) {
    for (const std::string& path : plugin::libraries_at(place)) {
      add_plugin(path);
    }
  }
  check_allocators();
}

Devices::~Devices() { abandon_queue_of_parent(); }

void Devices::add_plugin(const std::string& path) {
  try {
    std::unique_ptr<Backend> backend = plugin::make_backend(path, names(), log_);
    entries_.push_back({{backend->info().name, {}}, std::move(backend)});
  } catch (const Error& error) {
    const std::string failure = format("the plug-in '{}' did not load: {}", path, error.what());
    log_(LogLevel::warning, "{}", failure);
    plugin_failures_ += "; " + failure;
  }
}

std::vector<std::string> Devices::names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    names.push_back(entry.late.name);
  }
  return names;
}

void Devices::check_allocators() const {
  std::vector<std::string> known = names();
  std::erase(known, "reference");
  for (const auto& [backend, allocator] : allocators_) {
    if (!allocator) {
      fail(ErrorKind::invalid_option, "the allocator for '{}' is null", backend);
    }
    // It may be meant for a plug-in that did not load.
    if (std::count(known.begin(), known.end(), backend) == 0 && plugin_failures_.empty()) {
      fail(ErrorKind::invalid_option, "there is an allocator for '{}', but only these take one: {}",
           backend, join(known));
    }
  }
}

void Devices::start(Entry& entry) {
  if (!entry.late.start) {
    return;
  }
  const std::lock_guard lock(start_mutex_);
  if (entry.backend) {
    return;
  }
  try {
    entry.backend = entry.late.start();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::device) {
      throw;
    }
    log_(LogLevel::info, "the backend '{}' does not start: {}", entry.late.name, error.what());
    entry.failure = error.what();
    entry.backend = std::make_unique<AbsentBackend>(entry.late.name, error.what());
  }
}

const DeviceSpec& Devices::spec() {
  for (Entry& entry : entries_) {
    start(entry);
  }
  std::call_once(describe_once_, [&] {
    std::vector<BackendInfo> infos;
    for (const Entry& entry : entries_) {
      if (!entry.failure) {
        infos.push_back(entry.backend->full_info());
      }
    }
    spec_ = DeviceSpec(std::move(infos));
  });
  return spec_;
}

std::vector<const Backend*> Devices::choose_backends(const SessionOptions& options) {
  const std::vector<std::string> known = names();
  if (options.backends.empty()) {
    fail(ErrorKind::invalid_option, "no backend is named; there are: {}", join(known));
  }
  std::vector<std::string> wanted = options.backends;
  if (options.fallback) {
    wanted.insert(wanted.end(), {"cpu", "reference"});
  }
  std::vector<const Backend*> chosen;
  for (const std::string& name : wanted) {
    const auto found = std::find(known.begin(), known.end(), name);
    if (found == known.end()) {
      fail(ErrorKind::invalid_option, "there is no backend '{}'; there are: {}{}", name,
           join(known), plugin_failures_);
    }
    Entry& entry = entries_[found - known.begin()];
    start(entry);
    if (entry.failure && wanted.size() == 1) {
      fail(ErrorKind::device, "the backend '{}' does not start: {}", name, *entry.failure);
    }
    if (std::find(chosen.begin(), chosen.end(), entry.backend.get()) == chosen.end()) {
      chosen.push_back(entry.backend.get());
    }
  }
  return chosen;
}

std::shared_ptr<ThreadPool> Devices::thread_pool(int threads) {
  if (threads < 0 || threads > most_threads) {
    fail(ErrorKind::invalid_option, "threads is {}; it must be from 1 to {}, or 0 for the default",
         threads, most_threads);
  }
  const std::vector<Cluster> clusters = threads == 1 ? std::vector<Cluster>() : usable_clusters();
  const int size = threads == 0 ? worthwhile_threads(clusters, usable_threads()) : threads;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<ThreadPool> pool = pools_[size].lock();
  if (!pool) {
    pool = std::make_shared<ThreadPool>(size, clusters);
    pools_[size] = pool;
  }
  return pool;
}

std::shared_ptr<WorkingMemory> Devices::working_memory(const std::string& name) {
  if (name.empty()) {
    return std::make_shared<WorkingMemory>(allocators_, false);
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(arenas_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<WorkingMemory> memory = arenas_[name].lock();
  if (!memory) {
    memory = std::make_shared<WorkingMemory>(allocators_, true);
    arenas_[name] = memory;
  }
  return memory;
}

/// A forked child has none of its threads, and could neither use nor join them.
void Devices::abandon_queue_of_parent() {
  if (queue_ && !queue_->started_in_this_process()) {
    [[maybe_unused]] const RunQueue* abandoned = queue_.release();
  }
}

RunQueue& Devices::run_queue() {
  const std::lock_guard lock(mutex_);
  abandon_queue_of_parent();
  if (!queue_) {
    queue_ = std::make_unique<RunQueue>(async_threads_, async_queue_length_);
  }
  return *queue_;
}

}  // namespace ulna

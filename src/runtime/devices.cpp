#include "runtime/devices.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/host.hpp"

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

Devices::Devices(std::vector<std::unique_ptr<Backend>> backends, std::vector<LateBackend> late) {
  for (std::unique_ptr<Backend>& backend : backends) {
    entries_.push_back({{backend->info().name, {}}, std::move(backend)});
  }
  for (LateBackend& backend : late) {
    entries_.push_back({std::move(backend)});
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
    entry.failure = error.what();
    entry.backend = std::make_unique<AbsentBackend>(entry.late.name, error.what());
  }
}

const DeviceSpec& Devices::spec() {
  std::vector<BackendInfo> infos;
  for (Entry& entry : entries_) {
    start(entry);
    if (!entry.failure) {
      infos.push_back(entry.backend->info());
    }
  }
  std::call_once(describe_once_, [&] { spec_ = DeviceSpec(std::move(infos)); });
  return spec_;
}

std::vector<const Backend*> Devices::choose_backends(const SessionOptions& options) {
  std::vector<std::string_view> known;
  known.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    known.emplace_back(entry.late.name);
  }
  if (options.backends.empty()) {
    fail(ErrorKind::invalid_option, "no backend is named; there are: {}", join(known));
  }
  std::vector<std::string> names = options.backends;
  if (options.fallback) {
    names.insert(names.end(), {"cpu", "reference"});
  }
  std::vector<const Backend*> chosen;
  for (const std::string& name : names) {
    const auto found = std::find(known.begin(), known.end(), name);
    if (found == known.end()) {
      fail(ErrorKind::invalid_option, "there is no backend '{}'; there are: {}", name, join(known));
    }
    Entry& entry = entries_[found - known.begin()];
    start(entry);
    if (entry.failure && names.size() == 1) {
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
  const int size = threads == 0 ? usable_threads() : threads;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<ThreadPool> pool = pools_[size].lock();
  if (!pool) {
    pool = std::make_shared<ThreadPool>(size);
    pools_[size] = pool;
  }
  return pool;
}

}  // namespace ulna

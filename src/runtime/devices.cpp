#include "runtime/devices.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/host.hpp"

namespace ulna {
namespace {

constexpr int most_threads = 1024;

DeviceSpec describe(const std::vector<std::unique_ptr<Backend>>& backends) {
  std::vector<BackendInfo> infos;
  infos.reserve(backends.size());
  for (const auto& backend : backends) {
    infos.push_back(backend->info());
  }
  return DeviceSpec(std::move(infos));
}

}  // namespace

Devices::Devices(std::vector<std::unique_ptr<Backend>> backends)
    : backends_(std::move(backends)), spec_(describe(backends_)) {}

std::vector<const Backend*> Devices::choose_backends(const SessionOptions& options) const {
  std::vector<std::string_view> available;
  for (const BackendInfo& info : spec_.supported_backends()) {
    available.emplace_back(info.name);
  }
  if (options.backends.empty()) {
    fail(ErrorKind::invalid_option, "no backend is named; there are: {}", join(available));
  }
  std::vector<std::string> names = options.backends;
  if (options.fallback) {
    names.insert(names.end(), {"cpu", "reference"});
  }
  std::vector<const Backend*> chosen;
  for (const std::string& name : names) {
    const BackendInfo* info = spec_.find(name);
    if (info == nullptr) {
      fail(ErrorKind::invalid_option, "there is no backend '{}'; there are: {}", name,
           join(available));
    }
    const Backend* backend = backends_[info - spec_.supported_backends().data()].get();
    if (std::find(chosen.begin(), chosen.end(), backend) == chosen.end()) {
      chosen.push_back(backend);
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

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <ulna/runtime.hpp>

#include "backends/backend.hpp"

namespace ulna {

/// A backend that is started only when it is wanted, since loading its driver is slow.
struct LateBackend {
  std::string name;
  /// An Error of the kind `device` says why it does not start here.
  std::function<std::unique_ptr<Backend>()> start;
};

/// What a Runtime owns: the backends that started, and the threads.
class Devices {
 public:
  explicit Devices(std::vector<std::unique_ptr<Backend>> backends,
                   std::vector<LateBackend> late = {});

  /// Starts the late backends.
  const DeviceSpec& spec();

  /// The backends that a session tries, in order. Refuses a name that it does not know. One that
  /// does not start objects to every node, with the reason.
  std::vector<const Backend*> choose_backends(const SessionOptions& options);

  /// Sessions with the same number of threads share a pool.
  std::shared_ptr<ThreadPool> thread_pool(int threads);

 private:
  struct Entry {
    LateBackend late;
    std::unique_ptr<Backend> backend{};
    /// Why it did not start.
    std::optional<std::string> failure{};
  };

  void start(Entry& entry);

  std::vector<Entry> entries_;
  /// Apart from `mutex_`, so that no session waits for a driver that it does not use.
  std::mutex start_mutex_;
  std::once_flag describe_once_;
  DeviceSpec spec_{std::vector<BackendInfo>()};
  std::mutex mutex_;
  std::map<int, std::weak_ptr<ThreadPool>> pools_;
};

}  // namespace ulna

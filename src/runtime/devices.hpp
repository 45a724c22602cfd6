#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <ulna/runtime.hpp>

#include "backends/common/backend.hpp"
#include "base/log.hpp"
#include "runtime/working_memory.hpp"

namespace ulna {

class RunQueue;

/// A backend that is started only when it is wanted, since loading its driver is slow.
struct LateBackend {
  std::string name;
  /// An Error of the kind `device` says why it does not start here.
  std::function<std::unique_ptr<Backend>()> start;
};

/// What a Runtime owns: the backends that started, the threads, and the shared arenas.
class Devices {
 public:
  /// The options' plug-ins come after these backends.
  explicit Devices(std::vector<std::unique_ptr<Backend>> backends,
                   std::vector<LateBackend> late = {}, const RuntimeOptions& options = {});
  ~Devices();

  const Log& log() const { return log_; }

  /// Starts the late backends.
  const DeviceSpec& spec();

  /// The backends that a session tries, in order. Refuses a name that it does not know. One that
  /// does not start objects to every node, with the reason.
  std::vector<const Backend*> choose_backends(const SessionOptions& options);

  /// Sessions with the same number of threads share a pool.
  std::shared_ptr<ThreadPool> thread_pool(int threads);

  /// The same for each name, and a new one for none.
  std::shared_ptr<WorkingMemory> working_memory(const std::string& name);

  /// Its threads start when it is first wanted.
  RunQueue& run_queue();

 private:
  struct Entry {
    LateBackend late;
    std::unique_ptr<Backend> backend{};
    /// Why it did not start.
    std::optional<std::string> failure{};
  };

  void start(Entry& entry);
  void add_plugin(const std::string& path);
  std::vector<std::string> names() const;
  void check_allocators() const;
  void abandon_queue_of_parent();

  Log log_;
  Allocators allocators_;
  int async_threads_;
  int async_queue_length_;
  /// For each plug-in that did not load, a sentence.
  std::string plugin_failures_;
  std::vector<Entry> entries_;
  /// Apart from `mutex_`, so that no session waits for a driver that it does not use.
  std::mutex start_mutex_;
  std::once_flag describe_once_;
  DeviceSpec spec_{std::vector<BackendInfo>()};
  std::mutex mutex_;
  std::map<int, std::weak_ptr<ThreadPool>> pools_;
  std::map<std::string, std::weak_ptr<WorkingMemory>> arenas_;
  std::unique_ptr<RunQueue> queue_;
};

}  // namespace ulna

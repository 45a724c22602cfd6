#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include <ulna/runtime.hpp>

#include "backends/backend.hpp"

namespace ulna {

/// What a Runtime owns: the backends that started, and the threads.
class Devices {
 public:
  explicit Devices(std::vector<std::unique_ptr<Backend>> backends);

  const DeviceSpec& spec() const { return spec_; }

  /// The backends that a session tries, in order. Refuses a name that is not in the spec.
  std::vector<const Backend*> choose_backends(const SessionOptions& options) const;

  /// Sessions with the same number of threads share a pool.
  std::shared_ptr<ThreadPool> thread_pool(int threads);

 private:
  std::vector<std::unique_ptr<Backend>> backends_;
  DeviceSpec spec_;
  std::mutex mutex_;
  std::map<int, std::weak_ptr<ThreadPool>> pools_;
};

}  // namespace ulna

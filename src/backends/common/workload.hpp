#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/journal.hpp"
#include "base/thread_pool.hpp"
#include "memory/memory_info.hpp"

namespace ulna {

class DeviceMemory;
struct Profile;

/// What a workload gets if its backend has memory of its own.
struct DeviceInvocation {
  /// What that backend's MemoryManager has acquired. It holds nothing from one workload to the
  /// next.
  std::byte* arena;
  /// For each input and then each output, the caller's tensor on this device. Where it is null, the
  /// operand is in host memory, and the workload copies it.
  std::span<DeviceMemory* const> operands;
  /// Unless it is null, a workload may add the device's own times, in place of its whole time.
  Profile* profile = nullptr;
};

/// An output that a workload on a device can write over an input; see `WouldOverwrite`.
struct DeviceUpdate {
  size_t input;
  size_t output;
};

/// The memory and threads that a workload has for one run. A tensor may be the caller's, so it is
/// aligned only for its type and nothing past its end may be touched.
struct Invocation {
  /// Null for an absent operand.
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  std::byte* scratch;
  ThreadPool& threads;
  const DeviceInvocation* device = nullptr;
  /// Set where an output is written over a session's state; see `Sharing::update`.
  Journal* journal = nullptr;

  template <class T = std::byte>
  const T* input(size_t slot) const {
    return static_cast<const T*>(inputs[slot]);
  }
  template <class T = std::byte>
  T* output(size_t slot = 0) const {
    return static_cast<T*>(outputs[slot]);
  }
};

/// One node, made ready to run. It is immutable, outlives its graph, and runs on many threads at
/// once.
class Workload {
 public:
  virtual ~Workload() = default;

  /// What it needs beyond plain outputs: scratch, more room, another alignment, or sharing.
  virtual std::vector<MemoryInfo> memory() const { return {}; }

  /// What it needs of its backend's own memory.
  virtual DeviceNeed device_memory() const { return {}; }
  virtual std::span<const DeviceUpdate> device_updates() const { return {}; }

  virtual void run(const Invocation& call) const = 0;
};

using WorkloadPtr = std::shared_ptr<const Workload>;

}  // namespace ulna

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/thread_pool.hpp"
#include "memory/memory_info.hpp"

namespace ulna {

/// The memory and threads that a workload has for one run. A tensor may be the caller's, so it is
/// aligned only for its type and nothing past its end may be touched.
struct Invocation {
  /// Null for an absent operand.
  std::span<void* const> inputs;
  std::span<void* const> outputs;
  std::byte* scratch;
  ThreadPool& threads;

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

  virtual void run(const Invocation& call) const = 0;
};

using WorkloadPtr = std::shared_ptr<const Workload>;

}  // namespace ulna

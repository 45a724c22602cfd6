#pragma once

#include <cstddef>
#include <memory>

namespace arm_compute {

// These choose among ways of pooling. Ulna has one, so all that counts is whether a MemoryGroup is
// given a manager.

class BlobLifetimeManager {};
class PoolManager {};
class CLBufferAllocator {};

class MemoryManagerOnDemand {
 public:
  MemoryManagerOnDemand(const std::shared_ptr<BlobLifetimeManager>&,
                        const std::shared_ptr<PoolManager>&) {}

  /// Each group takes a pool of its own when it is acquired, and gives it back when it is released.
  void populate(CLBufferAllocator&, size_t /*pools*/) {}
  void clear() {}
};

using IMemoryManager = MemoryManagerOnDemand;

}  // namespace arm_compute

#pragma once

#include <memory>

namespace armnn {

/// Holds the memory of a backend's managed tensors. A loaded network acquires it before its first
/// run, and releases it when it is unloaded.
class IMemoryManager {
 public:
  virtual ~IMemoryManager() = default;

  virtual void Acquire() = 0;
  virtual void Release() = 0;
};

using IMemoryManagerUniquePtr = std::unique_ptr<IMemoryManager>;

}  // namespace armnn

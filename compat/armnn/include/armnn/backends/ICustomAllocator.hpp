#pragma once

#include <cstddef>

#include <armnn/Types.hpp>

namespace armnn {

/// Supplies the working memory of a backend.
class ICustomAllocator {
 public:
  virtual ~ICustomAllocator() = default;

  virtual void* allocate(size_t size, size_t alignment) = 0;
  virtual void free(void* memory) = 0;
  /// It must be `Malloc`.
  virtual MemorySource GetMemorySourceType() = 0;
};

}  // namespace armnn

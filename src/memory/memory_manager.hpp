#pragma once

#include <cstddef>
#include <memory>

#include "core/allocation.hpp"

namespace ulna {

/// Keeps planning working memory apart from holding it.
class MemoryManager {
 public:
  virtual ~MemoryManager() = default;

  /// Notes that an arena of this size is needed. That takes no memory, and gives up an arena that
  /// is too small.
  virtual void reserve(size_t bytes, size_t alignment) = 0;

  /// Takes the largest arena reserved so far, unless it is held already, and returns it. Only a
  /// device's own workloads know what its address stands for.
  virtual std::byte* acquire() = 0;

  /// Gives the arena back, and forgets the reservations.
  virtual void release() = 0;

  virtual size_t held_bytes() const = 0;
};

class HostMemoryManager final : public MemoryManager {
 public:
  void reserve(size_t bytes, size_t alignment) override;
  std::byte* acquire() override;
  void release() override;
  size_t held_bytes() const override { return arena_ ? bytes_ : 0; }

 private:
  size_t bytes_ = 0;
  size_t alignment_ = default_alignment;
  std::shared_ptr<void> arena_;
};

}  // namespace ulna

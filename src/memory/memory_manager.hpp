#pragma once

#include <cstddef>
#include <memory>

#include <ulna/memory.hpp>

#include "base/allocation.hpp"

namespace ulna {

/// Keeps planning working memory apart from holding it.
class MemoryManager {
 public:
  /// An application's allocator, if there is one, supplies the memory.
  explicit MemoryManager(std::shared_ptr<Allocator> allocator = nullptr)
      : allocator_(std::move(allocator)) {}
  virtual ~MemoryManager() = default;

  /// Notes that an arena of this size is needed. That takes no memory, and gives up an arena that
  /// is too small.
  void reserve(size_t bytes, size_t alignment);

  /// Takes the largest arena reserved so far, unless it is held already, and returns it. Only a
  /// device's own workloads know what its address stands for.
  std::byte* acquire();

  /// Gives the arena back, and forgets the reservations.
  void release();

  size_t held_bytes() const { return arena_ ? bytes_ : 0; }

 private:
  /// An arena of the backend's own.
  virtual std::shared_ptr<void> take(size_t bytes, size_t alignment) = 0;

  /// Checks what the allocator gave, and makes an arena of it.
  virtual std::shared_ptr<void> adopt(std::shared_ptr<void> memory, size_t bytes,
                                      size_t alignment) = 0;

  std::shared_ptr<void> ask_allocator(size_t bytes);

  std::shared_ptr<Allocator> allocator_;
  size_t bytes_ = 0;
  size_t alignment_ = default_alignment;
  std::shared_ptr<void> arena_;
};

class HostMemoryManager final : public MemoryManager {
 public:
  using MemoryManager::MemoryManager;

 private:
  std::shared_ptr<void> take(size_t bytes, size_t alignment) override;
  std::shared_ptr<void> adopt(std::shared_ptr<void> memory, size_t bytes,
                              size_t alignment) override;
};

}  // namespace ulna

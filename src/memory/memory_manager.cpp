#include "memory/memory_manager.hpp"

#include <algorithm>
#include <utility>

#include "base/allocation.hpp"
#include "base/error.hpp"
#include "base/meter.hpp"
#include "platform/pages.hpp"

namespace ulna {

// An arena outlives the call that takes it, so no meter sees it come or go. Each call counts what
// it needs of the arena instead.

void MemoryManager::reserve(size_t bytes, size_t alignment) {
  if (bytes > bytes_ || alignment > alignment_) {
    const Meter::Pause pause;
    arena_.reset();
    bytes_ = std::max(bytes, bytes_);
    alignment_ = std::max(alignment, alignment_);
  }
}

std::byte* MemoryManager::acquire() {
  if (!arena_) {
    const Meter::Pause pause;
    // If the allocation fails, the reservation goes too, so that a smaller run can follow.
    const size_t bytes = std::exchange(bytes_, 0);
    arena_ = allocator_ && bytes > 0 ? adopt(ask_allocator(bytes), bytes, alignment_)
                                     : take(bytes, alignment_);
    // A run writes nearly all of it. A larger one is in huge pages, which have few faults to save.
    if (!allocator_ && bytes >= least_populated_bytes && bytes < huge_page_bytes) {
      advise(arena_.get(), bytes, Advice::about_to_write);
    }
    bytes_ = bytes;
  }
  return static_cast<std::byte*>(arena_.get());
}

void MemoryManager::release() {
  const Meter::Pause pause;
  arena_.reset();
  bytes_ = 0;
}

std::shared_ptr<void> MemoryManager::ask_allocator(size_t bytes) {
  void* memory = allocator_->allocate(bytes, alignment_);
  if (memory == nullptr) {
    fail(ErrorKind::limit, "out of memory: the application's allocator refused {} bytes", bytes);
  }
  return {memory,
          [allocator = allocator_, bytes](void* held) { allocator->deallocate(held, bytes); }};
}

std::shared_ptr<void> HostMemoryManager::take(size_t bytes, size_t alignment) {
  return allocate(bytes, alignment);
}

std::shared_ptr<void> HostMemoryManager::adopt(std::shared_ptr<void> memory, size_t /*bytes*/,
                                               size_t alignment) {
  if (reinterpret_cast<uintptr_t>(memory.get()) % alignment != 0) {
    fail(ErrorKind::invalid_option,
         "the application's allocator gave memory that is not aligned to {} bytes", alignment);
  }
  return memory;
}

}  // namespace ulna

#include "memory/memory_manager.hpp"

#include <algorithm>
#include <utility>

namespace ulna {

void HostMemoryManager::reserve(size_t bytes, size_t alignment) {
  if (bytes > bytes_ || alignment > alignment_) {
    arena_.reset();
    bytes_ = std::max(bytes, bytes_);
    alignment_ = std::max(alignment, alignment_);
  }
}

std::byte* HostMemoryManager::acquire() {
  if (!arena_) {
    // If the allocation fails, the reservation goes too, so that a smaller run can follow.
    const size_t bytes = std::exchange(bytes_, 0);
    arena_ = allocate(bytes, alignment_);
    bytes_ = bytes;
  }
  return static_cast<std::byte*>(arena_.get());
}

void HostMemoryManager::release() {
  arena_.reset();
  bytes_ = 0;
}

}  // namespace ulna

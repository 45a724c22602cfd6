#pragma once

#include <cstddef>
#include <memory>

namespace ulna {

size_t page_bytes();

/// Zeroed pages that go back to the system when they are freed. Null if there is no room.
std::shared_ptr<void> map_pages(size_t bytes, size_t alignment);

/// The same for a range of which little may be touched, so that only that counts as memory.
std::shared_ptr<void> reserve_pages(size_t bytes);

/// Below this, asking for pages costs as much as faulting them in.
constexpr size_t least_populated_bytes = 16 << 10;

enum class Advice {
  huge_pages,
  small_pages,
  /// These two bring the pages in at once, which is quicker than a fault for every few.
  about_to_read,
  about_to_write,
  /// The system takes the pages back. A file's are read again if need be; others turn to zeros.
  discard,
};

/// For every page that the bytes touch. Only `discard` is more than a hint.
void advise(const void* first, size_t bytes, Advice advice);

}  // namespace ulna

#include "base/allocation.hpp"

#include <algorithm>
#include <cstdint>

#include "base/error.hpp"
#include "platform/pages.hpp"

namespace ulna {
namespace {

[[noreturn]] void out_of_memory(size_t bytes) {
  fail(ErrorKind::limit, "out of memory: could not allocate {} bytes", bytes);
}

/// Large blocks are mapped directly. They go back to the system when freed, and huge pages spare
/// them most page faults and TLB misses.
std::shared_ptr<void> allocate_large(size_t bytes, size_t alignment) {
  std::shared_ptr<void> pages = map_pages(bytes, alignment);
  if (!pages) {
    out_of_memory(bytes);
  }
  advise(pages.get(), bytes, Advice::huge_pages);
  return pages;
}

}  // namespace

std::shared_ptr<void> allocate(size_t bytes, size_t alignment) {
  if (bytes > PTRDIFF_MAX / 2) {
    out_of_memory(bytes);
  }
  if (bytes >= huge_page_bytes) {
    return allocate_large(bytes, std::max(alignment, huge_page_bytes));
  }
  // Aligning by hand is several times quicker than the allocator's aligned path.
  size_t space = bytes + alignment;
  const auto block = std::make_shared_for_overwrite<std::byte[]>(space);
  void* start = block.get();
  return {block, std::align(alignment, bytes, start, space)};
}

SharedBytes SharedBytes::slice(size_t offset, size_t length) const {
  require(offset <= size && length <= size - offset,
          "{} bytes at offset {} lie past the end of the {} that there are", length, offset, size);
  return {{data, begin() + offset}, length, file};
}

SharedBytes copy_bytes(std::string_view bytes) {
  const std::shared_ptr<void> copy = allocate(bytes.size());
  bytes.copy(static_cast<char*>(copy.get()), bytes.size());
  return {copy, bytes.size()};
}

}  // namespace ulna

#include "base/allocation.hpp"

#include <algorithm>
#include <cstdint>

#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/meter.hpp"
#include "platform/pages.hpp"

namespace ulna {
namespace {

/// Large blocks are mapped directly. They go back to the system when freed, and huge pages spare
/// them most page faults and TLB misses.
std::shared_ptr<void> allocate_large(size_t bytes, size_t alignment) {
  struct MeteredPages {
    explicit MeteredPages(size_t bytes) : bytes(bytes) { Meter::take(bytes); }
    MeteredPages(const MeteredPages&) = delete;
    ~MeteredPages() { Meter::give_back(bytes); }

    size_t bytes;
    std::shared_ptr<void> pages;
  };
  const auto block = std::make_shared<MeteredPages>(bytes);
  block->pages = map_pages(bytes, alignment);
  if (!block->pages) {
    out_of_memory(bytes);
  }
  advise(block->pages.get(), bytes, Advice::huge_pages);
  return {block, block->pages.get()};
}

std::shared_ptr<void> allocate_small(size_t bytes, size_t alignment) {
  // Aligning by hand is several times quicker than the allocator's aligned path.
  size_t space = bytes + alignment;
  const auto block = std::make_shared_for_overwrite<std::byte[]>(space);
  void* start = block.get();
  return {block, std::align(alignment, bytes, start, space)};
}

}  // namespace

std::shared_ptr<void> allocate(size_t bytes, size_t alignment) {
  if (bytes > PTRDIFF_MAX / 2) {
    out_of_memory(bytes);
  }
  try {
    return bytes < huge_page_bytes ? allocate_small(bytes, alignment)
                                   : allocate_large(bytes, std::max(alignment, huge_page_bytes));
  } catch (const OverLimit&) {
    throw;
  } catch (const std::bad_alloc&) {
    out_of_memory(bytes);
  }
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

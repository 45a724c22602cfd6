#include "platform/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace ulna {
namespace {

// Linux 5.14 added these, and glibc 2.35 their names. An older kernel refuses them, and the pages
// then come in as they are touched.
constexpr int madv_populate_read = 22;
constexpr int madv_populate_write = 23;

std::shared_ptr<void> map_anonymous(size_t bytes, int flags) {
  void* first =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (first == MAP_FAILED) {
    return nullptr;
  }
  return {first, [bytes](void* pages) { munmap(pages, bytes); }};
}

}  // namespace

size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

std::shared_ptr<void> map_pages(size_t bytes, size_t alignment) {
  size_t space = bytes + alignment;
  const std::shared_ptr<void> mapping = map_anonymous(space, 0);
  void* first = mapping.get();
  return {mapping, mapping ? std::align(alignment, bytes, first, space) : nullptr};
}

std::shared_ptr<void> reserve_pages(size_t bytes) {
  std::shared_ptr<void> pages = map_anonymous(bytes, MAP_NORESERVE);
  if (pages) {
    advise(pages.get(), bytes, Advice::small_pages);
  }
  return pages;
}

void advise(const void* first, size_t bytes, Advice advice) {
  constexpr int codes[] = {MADV_HUGEPAGE, MADV_NOHUGEPAGE, madv_populate_read, madv_populate_write,
                           MADV_DONTNEED};
  const size_t lead = reinterpret_cast<uintptr_t>(first) % page_bytes();
  madvise(static_cast<std::byte*>(const_cast<void*>(first)) - lead, lead + bytes,
          codes[static_cast<int>(advice)]);
}

}  // namespace ulna

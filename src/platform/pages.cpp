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

}  // namespace

size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

std::shared_ptr<void> map_pages(size_t bytes, size_t alignment) {
  const size_t mapped = bytes + alignment;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) {
    return nullptr;
  }
  const std::shared_ptr<void> mapping(base, [mapped](void* pages) { munmap(pages, mapped); });
  size_t space = mapped;
  return {mapping, std::align(alignment, bytes, base, space)};
}

void advise(const void* first, size_t bytes, Advice advice) {
  constexpr int codes[] = {MADV_HUGEPAGE, MADV_NOHUGEPAGE, madv_populate_read, madv_populate_write,
                           MADV_DONTNEED};
  const size_t lead = reinterpret_cast<uintptr_t>(first) % page_bytes();
  madvise(static_cast<std::byte*>(const_cast<void*>(first)) - lead, lead + bytes,
          codes[static_cast<int>(advice)]);
}

}  // namespace ulna

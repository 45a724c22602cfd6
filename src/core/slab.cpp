#include "core/slab.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "core/allocation.hpp"
#include "core/arithmetic.hpp"

namespace ulna {
namespace {

/// The first chunk has small pages, so that a small model does not pay for a huge one.
constexpr size_t first_chunk_bytes = size_t{4} << 20;
constexpr size_t later_chunk_bytes = size_t{32} << 20;

/// Below this, asking for the pages costs as much as faulting them in.
constexpr size_t least_populated_bytes = 16 << 10;

}  // namespace

std::shared_ptr<void> Slab::take(size_t bytes) {
  if (bytes > later_chunk_bytes / 4) {
    return allocate(bytes);
  }
  std::shared_ptr<void> chunk = chunk_.lock();
  if (!chunk || used_ + bytes > chunk_bytes_) {
    has_huge_pages_ = chunk != nullptr || bytes > first_chunk_bytes;
    chunk_bytes_ = has_huge_pages_ ? later_chunk_bytes : first_chunk_bytes;
    chunk = allocate(chunk_bytes_);
    if (!has_huge_pages_) {
      madvise(chunk.get(), chunk_bytes_, MADV_NOHUGEPAGE);
    }
    chunk_ = chunk;
    used_ = 0;
  }
  std::byte* block = static_cast<std::byte*>(chunk.get()) + used_;
  if (bytes >= least_populated_bytes) {
    const size_t lead = used_ % sysconf(_SC_PAGESIZE);
    madvise(block - lead, lead + bytes, MADV_POPULATE_WRITE);
  }
  used_ += round_up(bytes, default_alignment);
  return {chunk, block};
}

}  // namespace ulna

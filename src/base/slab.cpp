#include "base/slab.hpp"

#include <algorithm>

#include "base/allocation.hpp"
#include "base/arithmetic.hpp"
#include "base/error_context.hpp"
#include "base/meter.hpp"
#include "platform/pages.hpp"

namespace ulna {
namespace {

/// The first chunk ends in small pages, so that a small model does not pay for a huge one.
constexpr size_t small_page_bytes = size_t{4} << 20;
constexpr size_t later_chunk_bytes = size_t{32} << 20;

/// Below this, asking for the pages costs as much as faulting them in.
constexpr size_t least_populated_bytes = 16 << 10;

}  // namespace

std::shared_ptr<void> Slab::start_chunk(size_t huge_bytes, size_t small_bytes) {
  // Not through `allocate`, since only the blocks that are cut from it count against the limits.
  std::shared_ptr<void> chunk = map_pages(huge_bytes + small_bytes, huge_page_bytes);
  if (!chunk) {
    out_of_memory(huge_bytes + small_bytes);
  }
  advise(chunk.get(), huge_bytes, Advice::huge_pages);
  advise(static_cast<std::byte*>(chunk.get()) + huge_bytes, small_bytes, Advice::small_pages);
  chunk_ = chunk;
  chunk_bytes_ = huge_bytes + small_bytes;
  used_ = 0;
  return chunk;
}

std::shared_ptr<void> Slab::take(size_t bytes) {
  if (bytes > later_chunk_bytes / 4 || *has_lost_block_) {
    return allocate(bytes);
  }
  Meter::take(bytes);
  std::shared_ptr<void> chunk = chunk_.lock();
  if (!chunk) {
    const size_t expected = std::clamp(expected_bytes_, bytes, later_chunk_bytes);
    chunk = start_chunk(expected - expected % huge_page_bytes, small_page_bytes);
  } else if (used_ + bytes > chunk_bytes_) {
    chunk = start_chunk(later_chunk_bytes, 0);
  }
  std::byte* block = static_cast<std::byte*>(chunk.get()) + used_;
  if (bytes >= least_populated_bytes) {
    advise(block, bytes, Advice::about_to_write);
  }
  used_ += round_up(bytes, default_alignment);
  return {block, [chunk, has_lost_block = has_lost_block_](void*) mutable {
            *has_lost_block = true;
            chunk.reset();
          }};
}

}  // namespace ulna

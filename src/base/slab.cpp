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

/// Pages are asked for in lots of this size, which serve several small blocks.
constexpr size_t populated_step = 2 * least_populated_bytes;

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
  populated_ = 0;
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
    // Past the first, a huge page that will be half full is cheaper than the small ones.
    const size_t rounded = expected + (expected > huge_page_bytes ? huge_page_bytes / 2 : 0);
    chunk = start_chunk(rounded - rounded % huge_page_bytes, small_page_bytes);
  } else if (used_ + bytes > chunk_bytes_) {
    chunk = start_chunk(later_chunk_bytes, 0);
  }
  std::byte* block = static_cast<std::byte*>(chunk.get()) + used_;
  used_ += round_up(bytes, default_alignment);
  if (used_ > populated_) {
    const size_t end = round_up(used_, populated_step);
    advise(static_cast<std::byte*>(chunk.get()) + populated_, end - populated_,
           Advice::about_to_write);
    populated_ = end;
  }
  return {block, [chunk, has_lost_block = has_lost_block_](void*) mutable {
            *has_lost_block = true;
            chunk.reset();
          }};
}

}  // namespace ulna

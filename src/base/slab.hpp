#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace ulna {

/// Memory for many blocks that are filled at once and then kept, as packed weights are. Faulting
/// their pages in one at a time would cost more than filling them.
///
/// Blocks are cut from large chunks, and a chunk goes back to the system with its last block. So
/// blocks that come and go, as weights do that depend on a shape, would fill chunk after chunk.
/// Once one block has gone, all later ones are allocated singly.
class Slab {
 public:
  /// Says that at least this much is about to be taken, so that huge pages will not be wasted.
  void expect(size_t bytes) { expected_bytes_ = bytes; }

  /// Uninitialised, and aligned to a cache line.
  std::shared_ptr<void> take(size_t bytes);

 private:
  std::shared_ptr<void> start_chunk(size_t huge_bytes, size_t small_bytes);

  std::weak_ptr<void> chunk_;
  size_t chunk_bytes_ = 0;
  size_t used_ = 0;
  size_t populated_ = 0;
  size_t expected_bytes_ = 0;
  /// Blocks may go on any thread, and after the slab.
  std::shared_ptr<std::atomic<bool>> has_lost_block_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace ulna

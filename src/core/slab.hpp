#pragma once

#include <cstddef>
#include <memory>

namespace ulna {

/// Memory for many blocks that are filled at once and then kept, as packed weights are. Faulting
/// their pages in one at a time would cost more than filling them.
///
/// Blocks are cut from large chunks, and a chunk goes back to the system with its last block.
class Slab {
 public:
  /// Uninitialised, and aligned to a cache line.
  std::shared_ptr<void> take(size_t bytes);

 private:
  std::weak_ptr<void> chunk_;
  size_t chunk_bytes_ = 0;
  size_t used_ = 0;
  bool has_huge_pages_ = false;
};

}  // namespace ulna

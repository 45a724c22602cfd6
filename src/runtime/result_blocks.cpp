#include "runtime/result_blocks.hpp"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>

#include "base/allocation.hpp"
#include "base/arithmetic.hpp"
#include "base/meter.hpp"

namespace ulna {
namespace {

/// The heap reuses smaller blocks without giving their pages back.
constexpr size_t least_kept_bytes = 64 << 10;

/// Zero for a result that is not kept. The rest are rounded up a little, so that one that grows by
/// a row in each run, as a decoder's cache does, finds the blocks of the runs before.
size_t block_bytes_for(size_t bytes) {
  constexpr size_t sizes_per_doubling = 8;
  constexpr size_t largest_step = 256 << 10;
  return bytes < least_kept_bytes
             ? 0
             : round_up(bytes, std::min(std::bit_floor(bytes) / sizes_per_doubling, largest_step));
}

}  // namespace

struct ResultBlocks::Shelf {
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes;
  };
  /// A block moves between lists without allocating, so freeing a result cannot fail.
  using Blocks = std::list<Block>;

  /// The caller holds the mutex. No meter counts a waiting block, so none may see it go.
  void clear() {
    const Meter::Pause pause;
    blocks.clear();
    bytes = 0;
  }

  std::mutex mutex;
  Blocks blocks;
  size_t bytes = 0;
  size_t most_bytes = 0;
};

/// A block for as long as a result uses it.
class ResultBlocks::Lease {
 public:
  Lease(const std::shared_ptr<Shelf>& shelf, size_t bytes) : shelf_(shelf) {
    if (!take_from(*shelf, bytes)) {
      block_.push_back({allocate(bytes), bytes});
    }
  }

  Lease(const Lease&) = delete;

  ~Lease() {
    if (const std::shared_ptr<Shelf> shelf = shelf_.lock()) {
      const std::lock_guard lock(shelf->mutex);
      if (const size_t bytes = block_.front().bytes; shelf->bytes + bytes <= shelf->most_bytes) {
        shelf->blocks.splice(shelf->blocks.begin(), block_);
        shelf->bytes += bytes;
        Meter::give_back(bytes);
      }
    }
  }

  void* data() const { return block_.front().memory.get(); }

 private:
  /// If no block fits, all are dropped, so that a new one does not come on top of them.
  bool take_from(Shelf& shelf, size_t bytes) {
    const std::lock_guard lock(shelf.mutex);
    const auto found =
        std::find_if(shelf.blocks.begin(), shelf.blocks.end(),
                     [&](const Shelf::Block& block) { return block.bytes == bytes; });
    if (found == shelf.blocks.end()) {
      shelf.clear();
      return false;
    }
    Meter::take(bytes);
    block_.splice(block_.end(), shelf.blocks, found);
    shelf.bytes -= bytes;
    return true;
  }

  std::weak_ptr<Shelf> shelf_;
  Shelf::Blocks block_;
};

ResultBlocks::ResultBlocks() : shelf_(std::make_shared<Shelf>()) {}

Tensor ResultBlocks::make(const TensorType& type) {
  const size_t bytes = block_bytes_for(type.byte_size());
  if (bytes == 0) {
    return {type.dtype, type.shape};
  }
  const auto lease = std::make_shared<Lease>(shelf_, bytes);
  Tensor tensor;
  tensor.dtype_ = type.dtype;
  tensor.shape_ = type.shape;
  tensor.storage_ = {lease, lease->data()};
  return tensor;
}

void ResultBlocks::end_run(std::span<const Tensor> results) {
  size_t needed = 0;
  for (const Tensor& result : results) {
    needed += block_bytes_for(result.byte_size());
  }
  const std::lock_guard lock(shelf_->mutex);
  shelf_->clear();
  shelf_->most_bytes = needed;
}

size_t ResultBlocks::held_bytes() const {
  const std::lock_guard lock(shelf_->mutex);
  return shelf_->bytes;
}

}  // namespace ulna

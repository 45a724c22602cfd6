#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ulna {

/// Memory that is in use from one step to another, both included.
struct Block {
  size_t size;
  /// A power of two.
  size_t alignment;
  int first_step;
  int last_step;
};

/// Turns lifetimes into offsets in one arena.
class PackingStrategy {
 public:
  virtual ~PackingStrategy() = default;

  /// One offset for each block.
  virtual std::vector<size_t> pack(std::span<const Block> blocks) const = 0;
};

/// Puts each block, largest first, at the lowest offset that is free for its lifetime. Where that
/// leaves gaps, it tries again with the blocks that ended up on top moved to the front.
class GreedyPacking final : public PackingStrategy {
 public:
  std::vector<size_t> pack(std::span<const Block> blocks) const override;
};

/// Throws unless every block is aligned and no two that are in use together overlap.
void validate_packing(std::span<const Block> blocks, std::span<const size_t> offsets);

size_t arena_size(std::span<const Block> blocks, std::span<const size_t> offsets);

/// The most bytes in use at one step.
size_t peak_live_bytes(std::span<const Block> blocks);

}  // namespace ulna

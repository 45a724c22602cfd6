#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <ulna/memory.hpp>

namespace ulna {

/// Puts each block, largest first, at the lowest offset that is free for its lifetime. Where that
/// leaves gaps, it tries again with the blocks that ended up on top moved to the front. With a
/// great many blocks in use together, it fills gaps in one pass through time instead.
class GreedyPacking final : public PackingStrategy {
 public:
  std::vector<size_t> pack(std::span<const MemoryBlock> blocks) const override;
};

/// Throws unless every block is aligned and no two that are in use together overlap.
void validate_packing(std::span<const MemoryBlock> blocks, std::span<const size_t> offsets);

/// The strategy's answer, validated. Without one, that of GreedyPacking.
std::vector<size_t> pack(std::span<const MemoryBlock> blocks, const PackingStrategy* strategy);

size_t arena_size(std::span<const MemoryBlock> blocks, std::span<const size_t> offsets);

/// The most bytes in use at one step.
size_t peak_live_bytes(std::span<const MemoryBlock> blocks);

}  // namespace ulna

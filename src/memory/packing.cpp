// Packing gives each block an offset in the arena, so that no two blocks that are in use at the
// same step overlap, and the arena is small. Blocks are rectangles whose place in time is fixed:
//
//   offset
//     ^       +---------+
//     |       |    B    |            A and C are never in use together, so they share their bytes.
//     |   +---+---+ +---+-----+      B is in use with both, and lies above them.
//     |   |   A   | |    C    |
//     +---+-------+-+---------+--> step
//
// The best packing is NP-hard to find, but none beats the most bytes in use at one step. So:
//
//   order = the blocks, largest first
//   repeat, until the arena is within 1/16 of that bound or the attempts are spent:
//     for each block in order:
//       give it the lowest offset that is clear of the placed blocks in use with it
//     move the blocks that stuck out towards the front of the order
//
// Large blocks go first because small ones can fill the gaps that they leave, and not the reverse.
// An attempt costs time for each pair of blocks that are in use together. With too many pairs, one
// pass through time takes its place, which gives each block the smallest free gap that holds it.

#include "memory/packing.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <random>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/meter.hpp"
#include "base/small_vector.hpp"

namespace ulna {
namespace {

/// A block begins or ends. It is one word, which sorts by step, and beginnings before ends.
class Event {
 public:
  Event(int step, bool ends, int block)
      : word_(int64_t{step} * (2 * ends_bit) + (ends ? ends_bit : 0) + block) {}

  int step() const { return static_cast<int>(word_ >> 32); }
  bool ends() const { return (word_ & ends_bit) != 0; }
  int block() const { return static_cast<int>(word_ & (ends_bit - 1)); }
  bool operator<(const Event& other) const { return word_ < other.word_; }

 private:
  static constexpr int64_t ends_bit = int64_t{1} << 31;
  int64_t word_;
};

using Timeline = std::vector<Event>;

Timeline timeline(std::span<const MemoryBlock> blocks) {
  Timeline events;
  events.reserve(2 * blocks.size());
  for (int i = 0; i < std::ssize(blocks); ++i) {
    events.emplace_back(blocks[i].first_step, false, i);
    events.emplace_back(blocks[i].last_step, true, i);
  }
  std::sort(events.begin(), events.end());
  return events;
}

size_t peak_in(const Timeline& events, std::span<const MemoryBlock> blocks) {
  size_t live = 0;
  size_t peak = 0;
  for (const Event& event : events) {
    live = event.ends() ? live - blocks[event.block()].size : live + blocks[event.block()].size;
    peak = std::max(peak, live);
  }
  return peak;
}

/// For each block, the others that are in use at the same time. Most have about a dozen.
using Conflicts = std::vector<SmallVector<int, 16>>;

Conflicts find_conflicts(const Timeline& events) {
  Conflicts conflicts(events.size() / 2);
  std::vector<int> live;
  for (const Event& event : events) {
    if (event.ends()) {
      std::erase(live, event.block());
      continue;
    }
    for (const int other : live) {
      conflicts[event.block()].push_back(other);
      conflicts[other].push_back(event.block());
    }
    live.push_back(event.block());
  }
  return conflicts;
}

std::vector<size_t> place_in_order(std::span<const MemoryBlock> blocks,
                                   const std::vector<int>& order, const Conflicts& conflicts) {
  constexpr size_t unplaced = SIZE_MAX;
  std::vector<size_t> offsets(blocks.size(), unplaced);
  std::vector<std::pair<size_t, size_t>> taken;
  for (const int index : order) {
    taken.clear();
    for (const int other : conflicts[index]) {
      if (offsets[other] != unplaced) {
        taken.emplace_back(offsets[other], offsets[other] + blocks[other].size);
      }
    }
    std::sort(taken.begin(), taken.end());
    size_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + blocks[index].size <= begin) {
        break;
      }
      offset = std::max(offset, round_up(end, blocks[index].alignment));
    }
    offsets[index] = offset;
  }
  return offsets;
}

/// The pairs of blocks that are in use at the same time.
size_t count_conflicts(const Timeline& events) {
  size_t live = 0;
  size_t pairs = 0;
  for (const Event& event : events) {
    pairs += event.ends() ? 0 : live;
    live = event.ends() ? live - 1 : live + 1;
  }
  return pairs;
}

/// Gives each block, as it begins, the smallest gap that holds it.
std::vector<size_t> place_in_time(std::span<const MemoryBlock> blocks) {
  std::vector<size_t> offsets(blocks.size());
  std::multimap<size_t, size_t> gaps_by_size;
  size_t top = 0;
  for (const Event& event : timeline(blocks)) {
    const MemoryBlock& block = blocks[event.block()];
    size_t& offset = offsets[event.block()];
    if (event.ends()) {
      gaps_by_size.emplace(block.size, offset);
      continue;
    }
    const auto gap = gaps_by_size.lower_bound(block.size);
    if (gap == gaps_by_size.end() || gap->second % block.alignment != 0) {
      offset = round_up(top, block.alignment);
      top = offset + block.size;
      continue;
    }
    offset = gap->second;
    if (gap->first > block.size) {
      gaps_by_size.emplace(gap->first - block.size, offset + block.size);
    }
    gaps_by_size.erase(gap);
  }
  return offsets;
}

}  // namespace

std::vector<size_t> GreedyPacking::pack(std::span<const MemoryBlock> blocks) const {
  // These keep the time for a huge graph in proportion to its size.
  constexpr size_t most_conflicts = 2'000'000;
  constexpr size_t most_conflicts_to_retry = 200'000;
  constexpr size_t most_blocks_to_retry = 10'000;
  constexpr int attempts_with_retries = 64;
  const Timeline events = timeline(blocks);
  const size_t conflict_count = count_conflicts(events);
  if (conflict_count > most_conflicts) {
    return place_in_time(blocks);
  }
  const bool retries =
      blocks.size() <= most_blocks_to_retry && conflict_count <= most_conflicts_to_retry;
  const int most_attempts = retries ? attempts_with_retries : 1;

  const size_t lower_bound = peak_in(events, blocks);
  const size_t good_enough = lower_bound + lower_bound / 16;
  const Conflicts conflicts = find_conflicts(events);

  std::vector<int> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return blocks[a].size > blocks[b].size; });

  std::minstd_rand random;
  std::vector<size_t> best;
  size_t best_size = SIZE_MAX;
  for (int attempt = 0; best_size > good_enough; ++attempt) {
    Meter::checkpoint();
    const std::vector<size_t> offsets = place_in_order(blocks, order, conflicts);
    if (const size_t size = arena_size(blocks, offsets); size < best_size) {
      best = offsets;
      best_size = size;
    }
    if (attempt + 1 == most_attempts) {
      break;
    }
    // Blocks that stick out go earlier next time. How much earlier is random, or a few orders
    // could follow each other for ever.
    for (auto at = order.begin(); at != order.end(); ++at) {
      if (offsets[*at] + blocks[*at].size > good_enough) {
        const auto place = random() % static_cast<size_t>(at - order.begin() + 1) / 2;
        std::rotate(order.begin() + static_cast<ptrdiff_t>(place), at, at + 1);
      }
    }
  }
  return best;
}

void validate_packing(std::span<const MemoryBlock> blocks, std::span<const size_t> offsets) {
  if (offsets.size() != blocks.size()) {
    fail(ErrorKind::invalid_option, "the packing has {} offsets for {} blocks", offsets.size(),
         blocks.size());
  }
  std::map<size_t, int> live_by_offset;
  for (const Event& event : timeline(blocks)) {
    const size_t offset = offsets[event.block()];
    const MemoryBlock& block = blocks[event.block()];
    if (offset > PTRDIFF_MAX / 4) {
      fail(ErrorKind::invalid_option, "the packing puts block {} at {}, which no arena can reach",
           event.block(), offset);
    }
    if (offset % block.alignment != 0) {
      fail(ErrorKind::invalid_option,
           "the packing puts block {} at {}, but it needs an alignment of {}", event.block(),
           offset, block.alignment);
    }
    if (block.size == 0) {
      continue;
    }
    if (event.ends()) {
      live_by_offset.erase(offset);
      continue;
    }
    // Live blocks are disjoint, so only the last one to start below this one's end can overlap it.
    const auto above = live_by_offset.lower_bound(offset + block.size);
    if (above != live_by_offset.begin()) {
      const auto& [other_offset, other] = *std::prev(above);
      if (other_offset + blocks[other].size > offset) {
        fail(ErrorKind::invalid_option, "the packing overlaps blocks {} and {} at step {}", other,
             event.block(), event.step());
      }
    }
    live_by_offset.emplace(offset, event.block());
  }
}

std::vector<size_t> pack(std::span<const MemoryBlock> blocks, const PackingStrategy* strategy) {
  if (strategy == nullptr) {
    return GreedyPacking().pack(blocks);
  }
  std::vector<size_t> offsets = strategy->pack(blocks);
  validate_packing(blocks, offsets);
  return offsets;
}

size_t arena_size(std::span<const MemoryBlock> blocks, std::span<const size_t> offsets) {
  size_t size = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    size = std::max(size, offsets[i] + blocks[i].size);
  }
  return size;
}

size_t peak_live_bytes(std::span<const MemoryBlock> blocks) {
  return peak_in(timeline(blocks), blocks);
}

}  // namespace ulna

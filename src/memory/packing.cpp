#include "memory/packing.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <random>

#include "core/arithmetic.hpp"
#include "core/error.hpp"

namespace ulna {
namespace {

/// A block begins or ends.
struct Event {
  int step;
  bool ends;
  int block;

  // NOLINTNEXTLINE(modernize-use-nullptr): it sees a null pointer in the generated code.
  auto operator<=>(const Event& other) const = default;
};

std::vector<Event> timeline(std::span<const Block> blocks) {
  std::vector<Event> events;
  events.reserve(2 * blocks.size());
  for (int i = 0; i < std::ssize(blocks); ++i) {
    events.push_back({blocks[i].first_step, false, i});
    events.push_back({blocks[i].last_step, true, i});
  }
  std::sort(events.begin(), events.end());
  return events;
}

/// For each block, the others that are in use at the same time.
std::vector<std::vector<int>> find_conflicts(std::span<const Block> blocks) {
  std::vector<std::vector<int>> conflicts(blocks.size());
  std::vector<int> live;
  for (const Event& event : timeline(blocks)) {
    if (event.ends) {
      std::erase(live, event.block);
      continue;
    }
    conflicts[event.block].reserve(2 * live.size() + 2);
    for (const int other : live) {
      conflicts[event.block].push_back(other);
      conflicts[other].push_back(event.block);
    }
    live.push_back(event.block);
  }
  return conflicts;
}

std::vector<size_t> place_in_order(std::span<const Block> blocks, const std::vector<int>& order,
                                   const std::vector<std::vector<int>>& conflicts) {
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

}  // namespace

std::vector<size_t> GreedyPacking::pack(std::span<const Block> blocks) const {
  constexpr int most_attempts = 64;
  const size_t lower_bound = peak_live_bytes(blocks);
  const size_t good_enough = lower_bound + lower_bound / 16;
  const auto conflicts = find_conflicts(blocks);

  std::vector<int> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return blocks[a].size > blocks[b].size; });

  std::minstd_rand random;
  std::vector<size_t> best;
  size_t best_size = SIZE_MAX;
  for (int attempt = 0; attempt < most_attempts && best_size > good_enough; ++attempt) {
    const std::vector<size_t> offsets = place_in_order(blocks, order, conflicts);
    if (const size_t size = arena_size(blocks, offsets); size < best_size) {
      best = offsets;
      best_size = size;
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

void validate_packing(std::span<const Block> blocks, std::span<const size_t> offsets) {
  if (offsets.size() != blocks.size()) {
    fail(ErrorKind::internal, "the packing has {} offsets for {} blocks", offsets.size(),
         blocks.size());
  }
  std::map<size_t, int> live_by_offset;
  for (const Event& event : timeline(blocks)) {
    const size_t offset = offsets[event.block];
    const Block& block = blocks[event.block];
    if (offset % block.alignment != 0 || offset > PTRDIFF_MAX) {
      fail(ErrorKind::internal, "the packing puts block {} at {}, but it needs an alignment of {}",
           event.block, offset, block.alignment);
    }
    if (block.size == 0) {
      continue;
    }
    if (event.ends) {
      live_by_offset.erase(offset);
      continue;
    }
    // Live blocks are disjoint, so only the last one to start below this one's end can overlap it.
    const auto above = live_by_offset.lower_bound(offset + block.size);
    if (above != live_by_offset.begin()) {
      const auto& [other_offset, other] = *std::prev(above);
      if (other_offset + blocks[other].size > offset) {
        fail(ErrorKind::internal, "the packing overlaps blocks {} and {} at step {}", other,
             event.block, event.step);
      }
    }
    live_by_offset.emplace(offset, event.block);
  }
}

size_t arena_size(std::span<const Block> blocks, std::span<const size_t> offsets) {
  size_t size = 0;
  for (size_t i = 0; i < blocks.size(); ++i) {
    size = std::max(size, offsets[i] + blocks[i].size);
  }
  return size;
}

size_t peak_live_bytes(std::span<const Block> blocks) {
  size_t live = 0;
  size_t peak = 0;
  for (const Event& event : timeline(blocks)) {
    live = event.ends ? live - blocks[event.block].size : live + blocks[event.block].size;
    peak = std::max(peak, live);
  }
  return peak;
}

}  // namespace ulna

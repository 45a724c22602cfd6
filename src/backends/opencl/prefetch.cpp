#include "backends/opencl/prefetch.hpp"

#include <algorithm>

namespace ulna::opencl {
namespace {

/// Hopper's cache has 50 MiB. Networks with about that much gained nothing on an H100.
constexpr size_t least_prefetched_total = size_t{64} << 20;
/// More at once would push out what the running product needs.
constexpr size_t most_prefetched = size_t{10} << 20;
/// With more groups than this for each compute unit, they hide each other's waits.
constexpr int64_t most_prefetching_groups_per_unit = 4;

/// Null unless the launch is a staged GEMM with a constant; the weights are the largest.
std::shared_ptr<const Buffer> weights_of(const Launch& launch) {
  if (std::ranges::count(launch.files, "gemm_stages") == 0) {
    return nullptr;
  }
  const auto bytes = [](const Operand& tensor) { return tensor.buffer ? tensor.buffer->size : 0; };
  return std::ranges::max_element(launch.tensors(), {}, bytes)->buffer;
}

}  // namespace

void prefetch_weights(Launches& launches, const Traits& traits) {
  size_t total = 0;
  for (const Launch& launch : launches) {
    const std::shared_ptr<const Buffer> weights = weights_of(launch);
    total += weights ? weights->size : 0;
  }
  if (!traits.is_hopper || total < least_prefetched_total) {
    return;
  }
  std::shared_ptr<const Buffer> next;
  for (auto launch = launches.rbegin(); launch != launches.rend(); ++launch) {
    const std::shared_ptr<const Buffer> weights = weights_of(*launch);
    if (!weights) {
      continue;
    }
    // One that has nothing to ask for takes the parameters too, so as to need no other program.
    launch->reads("next_weights", {DataType::uint8, -1, next ? next : weights})
        .size("next_bytes", next ? static_cast<int64_t>(std::min(next->size, most_prefetched)) : 0);
    const bool is_small = launch->groups <= most_prefetching_groups_per_unit * traits.compute_units;
    next = is_small ? weights : nullptr;
  }
}

}  // namespace ulna::opencl

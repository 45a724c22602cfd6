#pragma once

#include "backends/opencl/launch.hpp"

// A launch costs the host longer than a small kernel runs. So kernels that are written as legs (see
// kernels/leg.cl) can share a launch, as a relay, which has the work-groups of all of them:
//
//   take a ticket from a counter         it says which group of which leg this one is
//   load the leg's weights               while earlier legs are still running
//   wait until the groups of all earlier legs have ended
//   do the work, and count as ended
//
// OpenCL does not promise that a launch's groups run together, and with another queue or process
// on the device they may not. But a group waits only for lower tickets, and those have been taken
// by groups that are running. So it is enough that a group which has started goes on, as it does on
// NVIDIA's GPUs. Only PTX can order the accesses of two groups, so no other device has relays.

namespace ulna::opencl {

/// The size of a leg's groups.
int leg_group_size(const Traits& traits);

/// A launch of one leg, which is in the last of the files. `board` is its local memory, in floats.
/// `tokens` is how many rows or queries of a head it works on.
Launch leg_launch(std::vector<std::string_view> files, int64_t groups, int64_t board,
                  int64_t tokens, const Traits& traits);

/// How many launches from the first on are to share one. It is 1 unless they are short legs.
size_t relay_length(std::span<const Launch> launches);

/// Where a relay finds the tensors of its legs.
struct RelayMemory {
  /// Bytes that start where the arena does.
  Operand arena;
  /// By tensor: the offset in the arena, or -1 for one that may lie elsewhere.
  std::vector<int64_t> offsets;
  /// See `JobBuilder::tickets`.
  Operand counters;
};

/// The words of `counters`: a cache line for each of the two; see kernels/relay.cl.
constexpr int64_t relay_counters = 64;

/// If the legs are like the first ones of an `earlier` relay, it shares that one's program.
Launch relay_of(std::span<const Launch> legs, std::span<const Launch> earlier,
                const RelayMemory& memory);

}  // namespace ulna::opencl

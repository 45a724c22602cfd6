#pragma once

#include <cstddef>
#include <cstdint>

#include "base/allocation.hpp"

namespace ulna {

/// How an output may share an input's memory. The planner is free to keep them apart.
enum class Sharing {
  none,
  /// The output has the input's bytes, so at one address there is nothing to do.
  view,
  /// The output can be written over the input, if nothing reads that later.
  in_place,
  /// The same, and the input may be a session's state: the workload writes only part of it, and
  /// saves that part first if it is given a journal.
  update,
};

/// What a workload needs for one of its outputs, or as scratch space during its run.
struct MemoryInfo {
  static constexpr int scratch = -1;

  int output_slot;
  size_t size;
  size_t alignment = default_alignment;
  Sharing sharing = Sharing::none;
  /// Bit i says that `sharing` holds for input i.
  uint32_t shared_inputs = 0;
};

/// The arena that a workload needs on its device.
struct DeviceNeed {
  size_t size = 0;
  size_t alignment = default_alignment;
  /// The most bytes in it that are live at once.
  size_t lower_bound = 0;
};

}  // namespace ulna

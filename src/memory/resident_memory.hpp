#pragma once

#include <exception>

#include "memory/device_memory.hpp"

namespace ulna {

/// A tensor of a session's state, which stays on a device from one run to the next.
class ResidentMemory : public DeviceMemory {
 public:
  /// Takes both tensors as so many lines of equal length, and copies the first bytes of each line.
  /// `source` is on the same device.
  virtual void copy_lines(const ResidentMemory& source, size_t lines, size_t bytes) = 0;
};

/// A device keeps no journal. So a workload that is to update such a tensor in place writes only to
/// its spare capacity. If it would have to change more, it throws this, and is then run again with
/// its output elsewhere.
struct WouldOverwrite : std::exception {};

}  // namespace ulna

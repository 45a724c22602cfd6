#pragma once

#include <optional>
#include <string>

#include "base/tensor.hpp"

namespace ulna {

/// What the runtime knows of a caller's tensor on a device.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  /// A backend whose `device()` is the same uses the tensor in place.
  virtual const void* device() const = 0;

  virtual TensorType type() const = 0;

  /// Why no run can use it now, as in "is mapped". Nothing if one can.
  virtual std::optional<std::string> obstacle() const = 0;

  virtual bool overlaps(const DeviceMemory& other) const = 0;

  /// A tensor that leaves its type to the run takes this one, with memory for it.
  virtual void adopt(const TensorInfo& declared, const TensorType& type) = 0;

  /// These copy all the elements, and wait.
  virtual void read(void* host) const = 0;
  virtual void write(const void* host) = 0;
};

}  // namespace ulna

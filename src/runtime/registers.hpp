#pragma once

#include <span>
#include <vector>

#include "base/function_ref.hpp"
#include "lowering/segment.hpp"
#include "memory/device_memory.hpp"

// Where a routine's arguments come from, and where its results go.

namespace ulna {

/// A tensor between segments.
struct Register {
  Register() = default;
  /// Borrows the elements.
  explicit Register(const TensorView& view) : view(view) {}
  explicit Register(const Tensor& tensor) : view(tensor), owner(tensor) {}
  /// Its elements are folded into plans, and so need no memory here.
  explicit Register(const Constant& constant)
      : view(constant.type().dtype, constant.type().shape, nullptr), constant(constant) {}

  TensorView view;
  Tensor owner;
  Constant constant;
  /// A caller's tensor that holds the elements. `view` then gives only their type.
  DeviceMemory* device = nullptr;
};

using Registers = std::vector<Register>;

std::vector<Argument> as_arguments(std::span<const Register> registers);

/// Copies a caller's tensor from its device.
void bring_to_host(Register& item);

/// Host memory, or else a caller's tensor on a device.
struct Destination {
  Destination(void* data, DeviceMemory* device = nullptr) : data(data), device(device) {}

  void* data;
  DeviceMemory* device;
};

/// Says where a routine's result of this index and type is to be written.
using ResultSink = FunctionRef<Destination(size_t index, const TensorType& type)>;

}  // namespace ulna

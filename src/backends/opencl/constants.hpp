#pragma once

#include "backends/opencl/device.hpp"

namespace ulna::opencl {

/// Gives a part's constants their memory. Where each buffer adds to the time of a launch,
/// neighbours lie in one slab, which lives as long as any of them does.
class ConstantMemory {
 public:
  ConstantMemory(const Device& device, const Traits& traits) : device_(device), traits_(traits) {}

  /// Copies `data`, unless that is null.
  Buffer allocate(size_t bytes, const void* data = nullptr);

 private:
  const Device& device_;
  const Traits& traits_;
  /// What is left of the latest slab.
  Buffer rest_;
  size_t total_ = 0;
};

}  // namespace ulna::opencl

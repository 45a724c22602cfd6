#pragma once

#include "backends/opencl/device.hpp"
#include "memory/resident_memory.hpp"

namespace ulna::opencl {

/// A tensor of a session's state, in a buffer of its own.
class Resident final : public ResidentMemory {
 public:
  Resident(std::shared_ptr<const Device> device, const TensorType& type);

  const Buffer& buffer() const { return buffer_; }

  const void* device() const override { return device_.get(); }
  TensorType type() const override { return type_; }
  std::optional<std::string> obstacle() const override { return std::nullopt; }
  bool overlaps(const DeviceMemory& other) const override { return &other == this; }
  void adopt(const TensorInfo&, const TensorType&) override {}
  void read(void* host) const override;
  void write(const void* host) override;
  void copy_lines(const ResidentMemory& source, size_t lines, size_t bytes) override;

 private:
  std::shared_ptr<const Device> device_;
  TensorType type_;
  Buffer buffer_;
};

/// Of a state's tensor or a caller's, on an OpenCL device.
const Buffer& buffer_of(const DeviceMemory& memory);

}  // namespace ulna::opencl

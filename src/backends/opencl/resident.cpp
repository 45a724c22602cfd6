#include "backends/opencl/resident.hpp"

#include "backends/opencl/commands.hpp"
#include "backends/opencl/storage.hpp"

namespace ulna::opencl {

Resident::Resident(std::shared_ptr<const Device> device, const TensorType& type)
    : device_(std::move(device)), type_(type) {
  refuse_forked_child();
  buffer_ = device_->allocate(type.byte_size());
}

void Resident::read(void* host) const {
  refuse_forked_child();
  Commands commands(*device_);
  commands.read(buffer_, 0, buffer_.size, host, true);
  commands.finish();
}

void Resident::write(const void* host) {
  Commands commands(*device_);
  commands.write(buffer_, 0, buffer_.size, host);
  commands.finish();
}

void Resident::copy_lines(const ResidentMemory& source, size_t lines, size_t bytes) {
  Commands commands(*device_);
  commands.copy_lines(buffer_of(source), buffer_, lines, bytes);
  commands.finish();
}

const Buffer& buffer_of(const DeviceMemory& memory) {
  const auto* resident = dynamic_cast<const Resident*>(&memory);
  return resident != nullptr ? resident->buffer() : static_cast<const Storage&>(memory).buffer();
}

}  // namespace ulna::opencl

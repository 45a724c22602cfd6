#pragma once

// The Compute Library's tensor, on <ulna/opencl.hpp>. It needs C++20 and Khronos's C++ bindings.

#include <arm_compute/runtime/CL/CLTensorAllocator.h>

#include <cstring>

namespace arm_compute {

class CLTensor {
 public:
  CLTensor(CLRuntimeContext* context = nullptr) : allocator_(context) {}

  CLTensorAllocator* allocator() { return &allocator_; }
  const TensorInfo* info() const { return &allocator_.info(); }
  CLRuntimeContext* context() const { return allocator_.context_; }
  cl::Buffer cl_buffer() const { return allocator_.cl_data(); }
  CLQuantization quantization() const { return allocator_.quantization(); }

  void map(bool blocking = true) { map(allocator_.scheduler().queue(), blocking); }
  void map(cl::CommandQueue& queue, bool blocking = true) {
    mapping_ = allocator_.ulna_tensor().map(queue.get(), blocking);
  }

  void unmap() { unmap(allocator_.scheduler().queue()); }
  void unmap(cl::CommandQueue& queue) {
    allocator_.ulna_tensor().unmap(queue.get());
    mapping_.reset();
  }

  /// Null unless it is mapped. It waits for a map that did not block.
  uint8_t* buffer() const { return mapping_ ? static_cast<uint8_t*>(mapping_->wait()) : nullptr; }

  /// Sets every byte to zero.
  void clear(cl::CommandQueue& queue) {
    mapping_ = allocator_.ulna_tensor().map(queue.get());
    std::memset(mapping_->wait(), 0, info()->total_size());
    unmap(queue);
  }

 private:
  CLTensorAllocator allocator_;
  std::optional<ulna::opencl::Mapping> mapping_;
};

using CLImage = CLTensor;
using ICLTensor = CLTensor;

}  // namespace arm_compute

#pragma once

#include <arm_compute/core/CL/CLTypes.h>
#include <arm_compute/core/TensorInfo.h>
#include <arm_compute/runtime/CL/CLRuntimeContext.h>

#include <ulna/error.hpp>

namespace arm_compute {

/// Misuse throws an `ulna::Error`, which is a `std::runtime_error`.
class CLTensorAllocator {
 public:
  explicit CLTensorAllocator(CLRuntimeContext* context) : context_(context) {}
  CLTensorAllocator(CLTensorAllocator&&) = default;
  CLTensorAllocator& operator=(CLTensorAllocator&&) = default;

  void init(const TensorInfo& info) {
    tensor_.emplace(scheduler().ulna_context(), info.to_ulna());
    info_ = info;
    info_.is_resizable_ = true;
  }

  const TensorInfo& info() const { return info_; }

  /// For a tensor of a MemoryGroup, this ends its lifetime instead.
  void allocate() {
    ulna_tensor().allocator().allocate();
    note_memory();
  }

  Status import_memory(const cl::Buffer& buffer) {
    try {
      ulna_tensor().allocator().import_memory(buffer.get());
    } catch (const ulna::Error& error) {
      return {ErrorCode::RUNTIME_ERROR, error.what()};
    }
    note_memory();
    return {};
  }

  void free() {
    ulna_tensor().allocator().free();
    scales_ = {};
    offsets_ = {};
    info_.is_resizable_ = true;
  }

  cl::Buffer cl_data() const { return cl::Buffer(tensor_ ? tensor_->buffer() : nullptr, true); }
  CLQuantization quantization() const { return {&scales_, &offsets_}; }

  /// What `ulna::Session::run` takes.
  ulna::opencl::Tensor& ulna_tensor() {
    if (!tensor_) {
      throw ulna::Error(ulna::ErrorKind::invalid_input, "the CLTensor needs init() first");
    }
    return *tensor_;
  }

 private:
  friend class CLTensor;

  CLScheduler& scheduler() const {
    return context_ != nullptr ? *context_->gpu_scheduler() : CLScheduler::get();
  }

  void note_memory() {
    const ulna::opencl::DeviceQuantization buffers = ulna_tensor().quantization();
    const size_t count = info_.quantization_.scale().size();
    scales_ = {buffers.scales, count};
    offsets_ = {buffers.zero_points, count};
    info_.is_resizable_ = false;
  }

  CLRuntimeContext* context_;
  TensorInfo info_;
  std::optional<ulna::opencl::Tensor> tensor_;
  ICLFloatArray scales_;
  ICLInt32Array offsets_;
};

}  // namespace arm_compute

#pragma once

#include <arm_compute/core/CL/OpenCL.h>

#include <optional>

#include <ulna/opencl.hpp>

namespace arm_compute {

/// A context and its queue. Unless it is given some, it makes them when they are first wanted.
class CLScheduler {
 public:
  /// The one of tensors that have no CLRuntimeContext. It is never destroyed, since the driver may
  /// be gone by then.
  static CLScheduler& get() {
    static auto* const scheduler = new CLScheduler();
    return *scheduler;
  }

  void default_init() { ulna_context(); }
  void init(const cl::Context& context, const cl::CommandQueue& queue, const cl::Device&) {
    context_.emplace(context.get(), queue.get());
    wrap();
  }
  bool is_initialised() const { return context_.has_value(); }

  cl::Context& context() {
    default_init();
    return cl_context_;
  }
  cl::CommandQueue& queue() {
    default_init();
    return cl_queue_;
  }
  void sync() { queue().finish(); }

  /// For `ulna::RuntimeOptions::opencl_context`.
  const ulna::opencl::Context& ulna_context() {
    if (!context_) {
      context_.emplace();
      wrap();
    }
    return *context_;
  }

 private:
  void wrap() {
    cl_context_ = cl::Context(context_->handle(), true);
    cl_queue_ = cl::CommandQueue(context_->queue(), true);
  }

  std::optional<ulna::opencl::Context> context_;
  cl::Context cl_context_;
  cl::CommandQueue cl_queue_;
};

}  // namespace arm_compute

#pragma once

#include <arm_compute/runtime/CL/CLScheduler.h>

namespace arm_compute {

/// It must outlive its tensors.
class CLRuntimeContext {
 public:
  CLRuntimeContext() { own_.default_init(); }
  CLRuntimeContext(const CLRuntimeContext&) = delete;
  CLRuntimeContext& operator=(const CLRuntimeContext&) = delete;

  CLScheduler* gpu_scheduler() { return scheduler_; }
  void set_gpu_scheduler(CLScheduler* scheduler) { scheduler_ = scheduler; }

 private:
  CLScheduler own_;
  CLScheduler* scheduler_ = &own_;
};

}  // namespace arm_compute

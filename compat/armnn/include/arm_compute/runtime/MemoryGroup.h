#pragma once

#include <arm_compute/runtime/CL/CLTensor.h>
#include <arm_compute/runtime/MemoryManagerOnDemand.h>

namespace arm_compute {

/// Its tensors share a pool by lifetime. Without a manager, each gets memory of its own.
class MemoryGroup {
 public:
  MemoryGroup(const std::shared_ptr<IMemoryManager>& manager = nullptr)
      : pools_(manager != nullptr) {}

  /// Starts the tensor's lifetime, which its `allocator()->allocate()` ends.
  void manage(CLTensor* tensor) {
    if (!pools_) {
      return;
    }
    ulna::opencl::Tensor& managed = tensor->allocator()->ulna_tensor();
    if (!group_) {
      group_.emplace(managed.context());
    }
    group_->manage(managed);
  }

  void acquire() {
    if (group_) {
      group_->acquire();
    }
  }

  void release() {
    if (group_) {
      group_->release();
    }
  }

 private:
  bool pools_;
  std::optional<ulna::opencl::MemoryGroup> group_;
};

/// Keeps a group acquired for as long as it lives. No tensor may be mapped when it goes.
class MemoryGroupResourceScope {
 public:
  explicit MemoryGroupResourceScope(MemoryGroup& group) : group_(group) { group_.acquire(); }
  MemoryGroupResourceScope(const MemoryGroupResourceScope&) = delete;
  MemoryGroupResourceScope& operator=(const MemoryGroupResourceScope&) = delete;
  ~MemoryGroupResourceScope() noexcept(false) { group_.release(); }

 private:
  MemoryGroup& group_;
};

}  // namespace arm_compute

#pragma once

#include <mutex>

#include "backends/opencl/buffer_users.hpp"
#include "backends/opencl/device.hpp"

namespace ulna::opencl {

/// Whether the device has cl_khr_command_buffer, in a revision that `CommandBuffer` can call.
bool has_command_buffers(cl_device_id device);

/// Launches that the driver has prepared, for the device's own queue. Each keeps the arguments that
/// its kernel had when it was added.
class CommandBuffer final : public BufferUser {
 public:
  explicit CommandBuffer(const Device& device);
  ~CommandBuffer() override { release(); }

  void add(cl_kernel kernel, size_t items, size_t group_size);
  void finalize();

  /// False if the driver has not yet noticed that the last replay has ended.
  bool enqueue(cl_event* event) const;

  void release() noexcept override;

 private:
  using Id = void*;

  /// Headers lack these, or hide them as provisional. The sync points and properties go unused.
  Id (*clCreateCommandBufferKHR)(cl_uint, const cl_command_queue*, const void* properties, cl_int*);
  cl_int (*clCommandNDRangeKernelKHR)(Id, cl_command_queue, const void* properties, cl_kernel,
                                      cl_uint rank, const size_t* offset, const size_t* items,
                                      const size_t* group_size, cl_uint, const cl_uint* waits,
                                      cl_uint* sync_point, void* mutable_handle);
  cl_int (*clFinalizeCommandBufferKHR)(Id);
  cl_int (*clEnqueueCommandBufferKHR)(cl_uint, cl_command_queue*, Id, cl_uint,
                                      const cl_event* waits, cl_event*);
  cl_int (*clReleaseCommandBufferKHR)(Id);

  /// Two of its buffers may go at once, and neither may go before it has.
  std::mutex releasing_;
  Id id_ = nullptr;
};

}  // namespace ulna::opencl

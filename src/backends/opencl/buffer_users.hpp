#pragma once

#include "backends/opencl/api.hpp"

namespace ulna::opencl {

/// An object of the driver's that must go before the buffers that it refers to, but should keep
/// none of their memory in use.
class BufferUser {
 public:
  virtual ~BufferUser() = default;

  /// It may be called from any thread, and more than once.
  virtual void release() noexcept = 0;
};

/// A handle on the same buffer, whose last copy releases the buffer's users first.
Handle<cl_mem> tracking_users(Handle<cl_mem> memory);

/// Throws unless the handle comes from `tracking_users`, as those from `own` do.
void add_user(const Handle<cl_mem>& memory, std::weak_ptr<BufferUser> user);

}  // namespace ulna::opencl

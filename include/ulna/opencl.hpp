#pragma once

// Tensors in an OpenCL device's memory, which `Session::run` reads and writes where they are.
// This header needs Khronos's <CL/cl.h>. A program need link OpenCL only for calls of its own.

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include <ulna/export.hpp>
#include <ulna/session.hpp>
#include <ulna/tensor.hpp>

namespace ulna::opencl {

class Device;
class Pool;
class Storage;

/// An OpenCL context and an in-order queue. Copies share them. To run models in it, name it in
/// `RuntimeOptions::opencl_context`.
class ULNA_API Context {
 public:
  /// Makes both, for a device that is named as in `RuntimeOptions::opencl_device`.
  explicit Context(std::string_view device = {});
  /// Works in the application's own, and holds a reference on each.
  Context(cl_context context, cl_command_queue queue);

  cl_context handle() const;
  cl_command_queue queue() const;
  cl_device_id device() const;

  bool operator==(const Context& other) const = default;

 private:
  friend std::shared_ptr<Device> device_of(const Context& context);

  std::shared_ptr<Device> device_;
};

/// Gives a tensor its memory, and takes it away.
class ULNA_API TensorAllocator {
 public:
  /// For a tensor of a MemoryGroup, this ends its lifetime instead.
  void allocate();

  /// Uses the application's buffer, from its start, and holds a reference on it. It must be of the
  /// tensor's context, large enough, readable, and writable if a run is to write to it.
  void import_memory(cl_mem buffer);

  void free();

 private:
  friend class Tensor;
  explicit TensorAllocator(std::shared_ptr<Storage> storage) : storage_(std::move(storage)) {}

  std::shared_ptr<Storage> storage_;
};

/// A mapping that has been asked for. It is valid until the tensor is unmapped.
class ULNA_API Mapping {
 public:
  /// Waits until the elements are in host memory, and gives their address.
  void* wait() const;

  /// Completes at that moment. It lives as long as this does.
  cl_event event() const { return event_.get(); }

 private:
  friend class Storage;
  Mapping(void* data, std::shared_ptr<_cl_event> event) : data_(data), event_(std::move(event)) {}

  void* data_;
  std::shared_ptr<_cl_event> event_;
};

/// A tensor's quantisation, for the application's kernels. Both are null if it has none.
struct DeviceQuantization {
  cl_mem scales = nullptr;       ///< float
  cl_mem zero_points = nullptr;  ///< int, one for each scale
};

/// Dense, row-major elements on a device. Copies are the same tensor. While one thread changes its
/// memory or its mapping, no other may use it.
class ULNA_API Tensor : public DeviceTensor {
 public:
  /// It has no memory yet. The shape may not be open.
  Tensor(const Context& context, const TensorInfo& info);

  /// An output that each run gives the type of its result, and memory for it.
  explicit Tensor(const Context& context);

  const TensorInfo& info() const;
  const Context& context() const;
  TensorAllocator allocator();

  /// Null while it has no memory.
  cl_mem buffer() const;
  DeviceQuantization quantization() const;

  /// Maps all of it for reading and writing, through the context's queue or another of its own.
  Mapping map(bool blocking = true);
  Mapping map(cl_command_queue queue, bool blocking = true);

  /// Whatever is put on the context's queue afterwards sees the elements.
  void unmap();
  void unmap(cl_command_queue queue);

 private:
  friend class MemoryGroup;
  friend class ScopedMapping;
  std::shared_ptr<Storage> storage() const;
};

/// A tensor of [height, width].
using Image = Tensor;

/// Keeps a tensor mapped for as long as it lives.
class ULNA_API ScopedMapping {
 public:
  explicit ScopedMapping(Tensor& tensor);
  ScopedMapping(const ScopedMapping&) = delete;
  ScopedMapping& operator=(const ScopedMapping&) = delete;
  ~ScopedMapping();

  const MutableTensorView& view() const { return view_; }

 private:
  std::shared_ptr<Storage> storage_;
  MutableTensorView view_;
};

/// Lets tensors that are not needed at the same time share memory. A tensor's lifetime runs from
/// `manage` to its `allocator().allocate()`, in the order of those calls.
class ULNA_API MemoryGroup {
 public:
  explicit MemoryGroup(const Context& context);

  /// The tensor must have no memory and no group.
  void manage(Tensor& tensor);

  /// Takes the pool from the device, and gives each tensor its part. All lifetimes must have ended.
  void acquire();

  /// Gives the pool back, which leaves the tensors without memory. None may be mapped.
  void release();

  /// The size of the pool, acquired or not.
  size_t pool_bytes() const;

 private:
  std::shared_ptr<Pool> pool_;
};

}  // namespace ulna::opencl

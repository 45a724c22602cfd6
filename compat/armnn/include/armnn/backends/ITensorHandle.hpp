#pragma once

#include <armnn/Tensor.hpp>

namespace armnn {

/// A tensor in a backend's memory.
class ITensorHandle {
 public:
  virtual ~ITensorHandle() = default;

  /// Starts its lifetime in the backend's memory manager.
  virtual void Manage() = 0;
  /// Ends that lifetime. A tensor that is not managed gets memory of its own.
  virtual void Allocate() = 0;
  /// The tensor that this is a part of, or null.
  virtual ITensorHandle* GetParent() const = 0;

  /// Gives the elements in host memory, until `Unmap`.
  virtual const void* Map(bool blocking = true) const = 0;
  void* Map(bool blocking = true) {
    return const_cast<void*>(static_cast<const ITensorHandle*>(this)->Map(blocking));
  }
  virtual void Unmap() const = 0;

  /// In bytes.
  virtual TensorShape GetStrides() const = 0;
  virtual TensorShape GetShape() const = 0;

  /// The other side is dense. As in Arm NN, they are for a backend's workloads and tests.
  virtual void CopyOutTo(void* memory) const = 0;
  virtual void CopyInFrom(const void* memory) = 0;

  /// The sources that `Import` takes.
  virtual MemorySourceFlags GetImportFlags() const { return 0; }
  /// Uses someone else's memory from now on, or gives false.
  virtual bool Import(void* /*memory*/, MemorySource) { return false; }
};

}  // namespace armnn

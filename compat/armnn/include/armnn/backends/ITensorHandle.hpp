#pragma once

#include <armnn/Tensor.hpp>

namespace armnn {

/// A layer's result, as a debug callback sees it. It is valid during the call.
class ITensorHandle {
 public:
  ITensorHandle(const TensorShape& shape, const void* data) : shape_(shape), data_(data) {}

  TensorShape GetShape() const { return shape_; }
  const void* Map(bool /*blocking*/ = true) const { return data_; }
  /// The elements may still only be read.
  void* Map(bool /*blocking*/ = true) { return const_cast<void*>(data_); }
  /// They are in host memory all along.
  void Unmap() const {}

 private:
  TensorShape shape_;
  const void* data_;
};

}  // namespace armnn

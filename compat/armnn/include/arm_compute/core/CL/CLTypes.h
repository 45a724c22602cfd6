#pragma once

#include <arm_compute/core/CL/OpenCL.h>

namespace arm_compute {

template <class T>
class ICLArray {
 public:
  ICLArray() = default;
  ICLArray(cl_mem buffer, size_t count) : buffer_(buffer, true), count_(count) {}

  const cl::Buffer& cl_buffer() const { return buffer_; }
  size_t num_values() const { return count_; }

 private:
  cl::Buffer buffer_;
  size_t count_ = 0;
};

using ICLFloatArray = ICLArray<cl_float>;
using ICLInt32Array = ICLArray<cl_int>;

/// The arrays belong to the tensor.
struct CLQuantization {
  const ICLFloatArray* scale = nullptr;
  const ICLInt32Array* offset = nullptr;
};

}  // namespace arm_compute

#include <armnn/backends/TensorHandle.hpp>
#include <cstring>

#include "conversions.hpp"
#include "errors.hpp"

namespace armnn {

using ulna::compat::type_of;

TensorShape GetUnpaddedTensorStrides(const TensorInfo& info) {
  TensorShape strides = info.GetShape();
  unsigned int stride = GetDataTypeSize(info.GetDataType());
  for (unsigned int axis = info.GetNumDimensions(); axis-- > 0;) {
    stride *= std::exchange(strides[axis], stride);
  }
  return strides;
}

void ConstTensorHandle::CopyOutTo(void* memory) const {
  std::memcpy(memory, memory_, type_of(info_).byte_size());
}

void ConstTensorHandle::CopyInFrom(const void*) {
  throw InvalidArgumentException("a constant tensor cannot be written");
}

void TensorHandle::CopyInFrom(const void* memory) {
  std::memcpy(GetTensor<void>(), memory, type_of(GetTensorInfo()).byte_size());
}

ScopedTensorHandle::ScopedTensorHandle(const ConstTensor& tensor) : TensorHandle(tensor.GetInfo()) {
  if (tensor.GetMemoryArea() == nullptr || !ulna::compat::is_complete(tensor.GetShape())) {
    throw InvalidArgumentException("a constant tensor needs a shape and memory");
  }
  ScopedTensorHandle::Allocate();
  TensorHandle::CopyInFrom(tensor.GetMemoryArea());
}

void ScopedTensorHandle::Allocate() {
  ulna::compat::translating_errors<InvalidArgumentException>([&] {
    const ulna::TensorType type = type_of(GetTensorInfo());
    const auto tensor = std::make_shared<ulna::Tensor>(type.dtype, type.shape);
    SetMemory(tensor->data());
    owner_ = tensor;
  });
}

bool ScopedTensorHandle::Import(void* memory, MemorySource source) {
  if (source == MemorySource::Malloc) {
    SetMemory(memory);
    owner_.reset();
  }
  return source == MemorySource::Malloc;
}

}  // namespace armnn

#pragma once

// Dense tensors in host memory.

#include <cstring>  // Backends use memcpy without including it.
#include <memory>
#include <utility>

#include <armnn/TypesUtils.hpp>
#include <armnn/backends/ITensorHandle.hpp>

namespace armnn {

TensorShape GetUnpaddedTensorStrides(const TensorInfo& info);

class ConstTensorHandle : public ITensorHandle {
 public:
  const TensorInfo& GetTensorInfo() const { return info_; }
  template <class Element>
  const Element* GetConstTensor() const {
    return static_cast<const Element*>(memory_);
  }

  void Manage() override {}
  ITensorHandle* GetParent() const override { return nullptr; }
  const void* Map(bool /*blocking*/ = true) const override { return memory_; }
  void Unmap() const override {}
  TensorShape GetStrides() const override { return GetUnpaddedTensorStrides(info_); }
  TensorShape GetShape() const override { return info_.GetShape(); }
  void CopyOutTo(void* memory) const override;
  /// Throws.
  void CopyInFrom(const void* memory) override;

 protected:
  explicit ConstTensorHandle(TensorInfo info) : info_(std::move(info)) {}
  void SetConstMemory(const void* memory) { memory_ = memory; }

 private:
  TensorInfo info_;
  const void* memory_ = nullptr;
};

class TensorHandle : public ConstTensorHandle {
 public:
  template <class Element>
  Element* GetTensor() const {
    return const_cast<Element*>(GetConstTensor<Element>());
  }
  void CopyInFrom(const void* memory) override;

 protected:
  using ConstTensorHandle::ConstTensorHandle;
  void SetMemory(void* memory) { SetConstMemory(memory); }
};

/// It owns its memory, unless it has imported some.
class ScopedTensorHandle : public TensorHandle {
 public:
  /// It has no memory until `Allocate`.
  explicit ScopedTensorHandle(const TensorInfo& info) : TensorHandle(info) {}
  /// These copy the elements.
  explicit ScopedTensorHandle(const ConstTensor& tensor);
  explicit ScopedTensorHandle(const ConstTensorHandle& other)
      : ScopedTensorHandle(ConstTensor(other.GetTensorInfo(), other.Map())) {}
  ScopedTensorHandle(const ScopedTensorHandle& other)
      : ScopedTensorHandle(static_cast<const ConstTensorHandle&>(other)) {}
  ScopedTensorHandle& operator=(const ScopedTensorHandle&) = delete;

  void Allocate() override;
  MemorySourceFlags GetImportFlags() const override {
    return static_cast<MemorySourceFlags>(MemorySource::Malloc);
  }
  bool Import(void* memory, MemorySource source) override;

 private:
  std::shared_ptr<void> owner_;
};

/// These two borrow their memory.
class PassthroughTensorHandle : public TensorHandle {
 public:
  PassthroughTensorHandle(const TensorInfo& info, void* memory) : TensorHandle(info) {
    SetMemory(memory);
  }
  void Allocate() override {}
};

class ConstPassthroughTensorHandle : public ConstTensorHandle {
 public:
  ConstPassthroughTensorHandle(const TensorInfo& info, const void* memory)
      : ConstTensorHandle(info) {
    SetConstMemory(memory);
  }
  void Allocate() override {}
};

}  // namespace armnn

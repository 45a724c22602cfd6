#pragma once

// The example's tensors, and the manager of their memory.

#include <algorithm>
#include <armnn/backends/IMemoryManager.hpp>
#include <armnn/backends/TensorHandle.hpp>
#include <cstring>
#include <iostream>
#include <list>
#include <vector>

namespace example {

/// Tensors that are not alive at the same time share a block.
class Memory : public armnn::IMemoryManager {
 public:
  struct Block {
    size_t size = 0;
    bool is_taken = false;
    std::vector<char> bytes;
  };

  Block* take(size_t size) {
    auto block = std::find_if(blocks_.begin(), blocks_.end(), [](auto& b) { return !b.is_taken; });
    if (block == blocks_.end()) {
      block = blocks_.emplace(block);
    }
    block->size = std::max(block->size, size);
    block->is_taken = true;
    return &*block;
  }

  void Acquire() override {
    std::cout << "acquire\n";
    for (Block& block : blocks_) {
      block.bytes.resize(block.size);
    }
  }

  void Release() override {
    std::cout << "release\n";
    for (Block& block : blocks_) {
      block.bytes = std::vector<char>();
    }
  }

 private:
  std::list<Block> blocks_;
};

class Handle : public armnn::ITensorHandle {
 public:
  Handle(const armnn::TensorInfo& info, std::shared_ptr<Memory> memory)
      : info_(info), memory_(std::move(memory)) {}

  void Manage() override { block_ = memory_->take(info_.GetNumBytes()); }

  /// A managed tensor's lifetime ends here. Any other, such as a constant, gets its own memory.
  void Allocate() override {
    if (block_ != nullptr) {
      block_->is_taken = false;
    } else {
      own_.resize(info_.GetNumBytes());
    }
  }

  const void* Map(bool /*blocking*/ = true) const override {
    return block_ != nullptr ? block_->bytes.data() : own_.data();
  }
  void Unmap() const override {}

  armnn::ITensorHandle* GetParent() const override { return nullptr; }
  armnn::TensorShape GetShape() const override { return info_.GetShape(); }
  armnn::TensorShape GetStrides() const override { return armnn::GetUnpaddedTensorStrides(info_); }
  void CopyOutTo(void* to) const override { std::memcpy(to, Map(), info_.GetNumBytes()); }
  void CopyInFrom(const void* from) override {
    std::memcpy(ITensorHandle::Map(), from, info_.GetNumBytes());
  }

 private:
  armnn::TensorInfo info_;
  std::shared_ptr<Memory> memory_;
  Memory::Block* block_ = nullptr;
  std::vector<char> own_;
};

}  // namespace example

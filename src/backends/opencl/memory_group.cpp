#include <algorithm>

#include "backends/opencl/storage.hpp"
#include "base/arithmetic.hpp"
#include "memory/packing.hpp"

namespace ulna::opencl {
namespace {

size_t bytes_for(const Storage& tensor) { return std::max<size_t>(tensor.type().byte_size(), 1); }

}  // namespace

void Pool::begin_lifetime(const std::shared_ptr<Storage>& tensor) {
  if (tensor->context() != context_) {
    tensor->refuse("manage", "it is of another context than the group");
  }
  if (memory_.memory) {
    tensor->refuse("manage", "the group is acquired");
  }
  tensor->join(shared_from_this());
  members_.push_back({tensor, clock_++});
}

void Pool::end_lifetime(const Storage& tensor) {
  const auto is_it = [&](const Member& member) { return member.tensor.get() == &tensor; };
  Member& member = *std::find_if(members_.begin(), members_.end(), is_it);
  if (member.end) {
    tensor.refuse("allocate", "its lifetime in its memory group has ended already");
  }
  member.end = clock_++;
}

Pool::Layout Pool::layout() const {
  const size_t alignment = device_of(context_)->traits().alignment;
  std::vector<MemoryBlock> blocks;
  blocks.reserve(members_.size());
  for (const auto& [tensor, begin, end] : members_) {
    blocks.push_back(
        {round_up(bytes_for(*tensor), alignment), alignment, begin, end.value_or(clock_)});
  }
  std::vector<size_t> offsets = GreedyPacking().pack(blocks);
  const size_t bytes = arena_size(blocks, offsets);
  return {std::move(offsets), bytes};
}

size_t Pool::bytes() const { return layout().bytes; }

void Pool::acquire() {
  if (memory_.memory) {
    fail(ErrorKind::invalid_input, "the memory group is acquired already");
  }
  for (const Member& member : members_) {
    if (!member.end) {
      member.tensor->refuse("bind", "its lifetime has not been ended with allocate()");
    }
  }
  // No tensor is bound until all can be.
  const auto [offsets, bytes] = layout();
  const Buffer memory = device_of(context_)->allocate(bytes);
  std::vector<Handle<cl_mem>> parts;
  for (size_t i = 0; i < members_.size(); ++i) {
    const cl_buffer_region region{offsets[i], bytes_for(*members_[i].tensor)};
    parts.push_back(ULNA_CL_CREATE(clCreateSubBuffer, memory.get(), CL_MEM_READ_WRITE,
                                   CL_BUFFER_CREATE_TYPE_REGION, &region));
  }
  for (size_t i = 0; i < members_.size(); ++i) {
    members_[i].tensor->bind({parts[i], members_[i].tensor->type().byte_size()});
  }
  memory_ = memory;
}

void Pool::release() {
  if (!memory_.memory) {
    fail(ErrorKind::invalid_input, "the memory group is not acquired");
  }
  for (const Member& member : members_) {
    member.tensor->require_unmapped("unbind");
  }
  for (const Member& member : members_) {
    member.tensor->bind({});
  }
  memory_ = {};
}

MemoryGroup::MemoryGroup(const Context& context) : pool_(std::make_shared<Pool>(context)) {}
void MemoryGroup::manage(Tensor& tensor) { pool_->begin_lifetime(tensor.storage()); }
void MemoryGroup::acquire() { pool_->acquire(); }
void MemoryGroup::release() { pool_->release(); }
size_t MemoryGroup::pool_bytes() const { return pool_->bytes(); }

}  // namespace ulna::opencl

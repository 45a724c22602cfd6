#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace ulna {

/// Supplies a backend's working memory; see `RuntimeOptions::allocators`. It is called from any
/// thread that runs a session.
class Allocator {
 public:
  virtual ~Allocator() = default;

  /// Host memory for `cpu`, a `cl_mem` for `opencl`, and for a plug-in what its own `acquire` would
  /// give. Null refuses: that call of the session fails, and the next one asks again.
  virtual void* allocate(size_t bytes, size_t alignment) = 0;

  virtual void deallocate(void* memory, size_t bytes) noexcept = 0;
};

/// Memory that is in use from one step of a run to another, both included.
struct MemoryBlock {
  size_t size;
  /// A power of two.
  size_t alignment;
  int first_step;
  int last_step;
};

/// Turns lifetimes into offsets in one arena; see `SessionOptions::packing`.
class PackingStrategy {
 public:
  virtual ~PackingStrategy() = default;

  /// One offset for each block. The answer is refused if a block is not aligned, or if two that are
  /// in use together overlap.
  virtual std::vector<size_t> pack(std::span<const MemoryBlock> blocks) const = 0;
};

}  // namespace ulna

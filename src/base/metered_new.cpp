// The library's own calls of operator new and delete come here on their way to the real ones, by
// the linker's `--wrap` (see src/CMakeLists.txt). Nothing is replaced: the application's calls are
// untouched, and an operator new of its own still supplies all the memory.

#include <cstddef>
#include <new>

#include "base/arithmetic.hpp"
#include "base/meter.hpp"

namespace ulna {

// The labels are the mangled names of the operators, with the linker's prefixes.
[[gnu::visibility("default")]] void* real_new(size_t bytes) asm("__real__Znwm");
[[gnu::visibility("default")]] void real_delete(void* block, size_t bytes) noexcept
    asm("__real__ZdlPvm");

void* metered_new(size_t bytes) asm("__wrap__Znwm");
void* metered_nothrow_new(size_t bytes, const std::nothrow_t&) noexcept
    asm("__wrap__ZnwmRKSt9nothrow_t");
void metered_delete(void* block, size_t bytes) noexcept asm("__wrap__ZdlPvm");

namespace {

/// Smaller blocks are never refused, so that an error's message can be made with no room left.
constexpr size_t least_refused_bytes = 1024;

/// What the heap takes for a block: a word more, rounded up to two.
int64_t heap_bytes(size_t bytes) {
  return static_cast<int64_t>(round_up(bytes + sizeof(size_t), 2 * sizeof(size_t)));
}

[[gnu::noinline]] void* new_large_block(size_t bytes) {
  Meter::take(bytes);
  try {
    return real_new(bytes);
  } catch (const std::bad_alloc&) {
    Meter::give_back(bytes);
    throw;
  }
}

}  // namespace

void* metered_new(size_t bytes) {
  if (bytes >= least_refused_bytes) {
    return new_large_block(bytes);
  }
  void* block = real_new(bytes);
  Meter::count(heap_bytes(bytes));
  return block;
}

/// std::stable_sort asks for its buffer in this way, and makes do without.
void* metered_nothrow_new(size_t bytes, const std::nothrow_t&) noexcept {
  try {
    return metered_new(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void metered_delete(void* block, size_t bytes) noexcept {
  if (block != nullptr) {
    Meter::give_back(bytes < least_refused_bytes ? heap_bytes(bytes) : bytes);
  }
  real_delete(block, bytes);
}

}  // namespace ulna

// The library's own calls of operator new and delete come here on their way to the real ones, by
// the linker's `--wrap` (see src/CMakeLists.txt). Nothing is replaced: the application's calls are
// untouched, and an operator new of its own still supplies all the memory.

#include <cstddef>
#include <new>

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

/// Smaller blocks are nearly all of the calls, and counting them would slow planning by a tenth.
/// Only graphs have many, and those are counted by their size. This also lets an error's message be
/// made when there is no room left.
constexpr size_t least_metered_bytes = 1024;

// These two are kept apart, so that a small block costs only a comparison and a jump.

[[gnu::noinline]] void* new_large_block(size_t bytes) {
  Meter::take(bytes);
  try {
    return real_new(bytes);
  } catch (const std::bad_alloc&) {
    Meter::give_back(bytes);
    throw;
  }
}

[[gnu::noinline]] void delete_large_block(void* block, size_t bytes) noexcept {
  Meter::give_back(block != nullptr ? bytes : 0);
  real_delete(block, bytes);
}

}  // namespace

void* metered_new(size_t bytes) {
  return bytes < least_metered_bytes ? real_new(bytes) : new_large_block(bytes);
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
  bytes < least_metered_bytes ? real_delete(block, bytes) : delete_large_block(block, bytes);
}

}  // namespace ulna

#include "heap.hpp"

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace {

std::atomic<size_t> heap_calls = 0;
std::atomic<size_t> heap_bytes = 0;
std::atomic<size_t> first_refused_call = SIZE_MAX;

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) {
  heap_bytes += size;
  void* memory = heap_calls++ < first_refused_call ? std::malloc(size) : nullptr;
  if (memory == nullptr) {
    throw std::bad_alloc();
  }
  return memory;
}

void* operator new(size_t size, const std::nothrow_t&) noexcept {
  try {
    return operator new(size);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { operator delete(memory); }

namespace ulna::test {

size_t allocation_count() { return heap_calls; }

size_t allocated_bytes() { return heap_bytes; }

HeapRation::HeapRation(size_t allocations) { first_refused_call = heap_calls + allocations; }

HeapRation::~HeapRation() { first_refused_call = SIZE_MAX; }

}  // namespace ulna::test

#pragma once

#include <cstddef>

// This program has its own operator new, which counts every allocation and can refuse them.

namespace ulna::test {

size_t allocation_count();
size_t allocated_bytes();

/// While it lives, this many more allocations succeed, on all threads together.
class HeapRation {
 public:
  explicit HeapRation(size_t allocations);
  HeapRation(const HeapRation&) = delete;
  ~HeapRation();
};

}  // namespace ulna::test

#pragma once

#include "backends/cpu/kernels/simd.hpp"

// For plain loops that the compiler is to vectorise. At -O2, g++ does so only if a loop has a known
// length and its arrays cannot overlap. So such a loop fills a block on the stack, which is then
// copied to its place.

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// Calls `body(offset, length)` over `size` elements. The length is a constant: `Length` while that
/// many are left, and then 1.
template <int Length, class Body>
ULNA_INLINE void for_each_block(int64_t size, const Body& body) {
  int64_t offset = 0;
  for (; offset + Length <= size; offset += Length) {
    body(offset, std::integral_constant<int, Length>());
  }
  for (; offset < size; ++offset) {
    body(offset, std::integral_constant<int, 1>());
  }
}

/// Goes by whole vectors, where memcpy would take narrower pieces.
template <class T, int Length>
ULNA_INLINE void copy_block(T* target, const T (&block)[Length]) {
  if constexpr (sizeof block < vector_bytes) {
    __builtin_memcpy(target, block, sizeof block);
  } else {
    ULNA_UNROLL
    for (int i = 0; i < Length; i += vector_bytes / sizeof(T)) {
      write(target + i, read<I32>(block + i));
    }
  }
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

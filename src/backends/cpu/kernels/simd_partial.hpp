#pragma once

#include "backends/cpu/kernels/simd_types.hpp"

// Partial loads and stores for instruction sets that have no byte masks. They copy in pieces of
// fixed sizes, since a call of memcpy would spill every vector register.

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// Two pieces that overlap cover any count from one piece's size to just under twice that.
template <int Piece = vector_bytes / 2>
ULNA_INLINE void copy_few_bytes(std::byte* target, const std::byte* source, int count) {
  if (count >= Piece) {
    const int rest = count % Piece;
    __builtin_memcpy(target, source, Piece);
    __builtin_memcpy(target + rest, source + rest, Piece);
  } else if constexpr (Piece > 1) {
    copy_few_bytes<Piece / 2>(target, source, count);
  }
}

ULNA_INLINE I32 load_bytes_in_pieces(const void* source, int count) {
  I32 value{};
  copy_few_bytes(reinterpret_cast<std::byte*>(&value), static_cast<const std::byte*>(source),
                 count);
  return value;
}

ULNA_INLINE void store_bytes(void* target, I32 value, int count) {
  copy_few_bytes(static_cast<std::byte*>(target), reinterpret_cast<std::byte*>(&value), count);
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu

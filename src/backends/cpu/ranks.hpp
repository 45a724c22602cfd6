#pragma once

#include <cstdint>
#include <type_traits>

// A rank holds an element's key above its index. So ranks sort as plain integers, no two are equal,
// and of equal keys the earlier comes first.

namespace ulna::cpu {

template <class Key>
using Rank = std::conditional_t<sizeof(Key) == sizeof(int32_t), int64_t, __int128_t>;

constexpr int rank_index_bits = 32;

/// The index must not be above INT32_MAX.
template <class Key>
Rank<Key> rank_from(Key key, int64_t index) {
  return Rank<Key>{key} << rank_index_bits | index;
}

template <class Ranked>
int64_t index_in_rank(Ranked rank) {
  return static_cast<uint32_t>(rank);
}

}  // namespace ulna::cpu

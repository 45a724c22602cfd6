#include "base/hash.hpp"

#include <algorithm>

// It is compiled into this file, so the library needs no libxxhash at run time.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ulna {

Hash& Hash::add_words(uint64_t first, std::span<const int64_t> rest) {
  constexpr size_t before_rest = 3;
  uint64_t words[before_rest + Shape::max_rank];
  words[0] = low_;
  words[1] = high_;
  words[2] = first;
  std::copy(rest.begin(), rest.end(), words + before_rest);
  const XXH128_hash_t next = XXH3_128bits(words, (before_rest + rest.size()) * sizeof(uint64_t));
  low_ = next.low64;
  high_ = next.high64;
  return *this;
}

Hash& Hash::add(uint64_t word) { return add_words(word, {}); }

Hash& Hash::add(const Hash& other) {
  const int64_t high[] = {static_cast<int64_t>(other.high_)};
  return add_words(other.low_, high);
}

Hash& Hash::add(const Shape& shape) { return add_words(shape.rank(), shape); }

Hash& Hash::add(const TensorType& type) {
  return add_words(static_cast<uint64_t>(type.dtype), type.shape);
}

Hash& Hash::add_bytes(const void* data, size_t size) {
  const XXH128_hash_t whole = XXH3_128bits(data, size);
  const int64_t high[] = {static_cast<int64_t>(whole.high64)};
  return add_words(whole.low64, high);
}

}  // namespace ulna

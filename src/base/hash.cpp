#include "base/hash.hpp"

// It is compiled into this file, so the library needs no libxxhash at run time.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ulna {

Hash& Hash::add(uint64_t word) {
  const uint64_t words[] = {low_, high_, word};
  const XXH128_hash_t next = XXH3_128bits(words, sizeof words);
  low_ = next.low64;
  high_ = next.high64;
  return *this;
}

Hash& Hash::add(const Shape& shape) {
  add(shape.rank());
  for (const int64_t dim : shape) {
    add(dim);
  }
  return *this;
}

Hash& Hash::add(const TensorType& type) {
  return add(static_cast<uint64_t>(type.dtype)).add(type.shape);
}

Hash& Hash::add_bytes(const void* data, size_t size) {
  const XXH128_hash_t whole = XXH3_128bits(data, size);
  return add(whole.low64).add(whole.high64);
}

}  // namespace ulna

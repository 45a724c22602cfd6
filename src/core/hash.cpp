#include "core/hash.hpp"

#include <bit>
#include <cstring>

namespace ulna {
namespace {

/// A bijection in which every input bit reaches every output bit.
uint64_t scramble(uint64_t x) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 32)) * golden_ratio;
  x = (x ^ (x >> 29)) * golden_ratio;
  return x ^ (x >> 32);
}

}  // namespace

Hash& Hash::add(uint64_t word) {
  low_ = scramble((low_ ^ word) + std::rotl(high_, 23) + 1);
  high_ = scramble(high_ + word) ^ low_;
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
  const auto* bytes = static_cast<const std::byte*>(data);
  const size_t rest = size % sizeof(uint64_t);
  for (size_t offset = 0; offset < size - rest; offset += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + offset, sizeof word);
    add(word);
  }
  if (rest > 0) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + size - rest, rest);
    add(word);
  }
  return add(size);
}

}  // namespace ulna

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/tensor.hpp"

namespace ulna {

/// A 128-bit fingerprint, by XXH3: wide enough that caches compare it in place of what it was made
/// from.
class Hash {
 public:
  Hash& add(uint64_t word);
  Hash& add(const Hash& other);
  Hash& add(std::string_view text) { return add_bytes(text.data(), text.size()); }
  Hash& add(const Shape& shape);
  Hash& add(const TensorType& type);
  Hash& add_bytes(const void* data, size_t size);

  bool operator==(const Hash& other) const = default;

  /// For unordered containers.
  struct Bucket {
    size_t operator()(const Hash& hash) const noexcept { return hash.low_; }
  };

 private:
  /// At most a type's worth.
  Hash& add_words(uint64_t first, std::span<const int64_t> rest);

  uint64_t low_ = 0;
  uint64_t high_ = 0;
};

}  // namespace ulna

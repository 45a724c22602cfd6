#pragma once

#include <cstddef>
#include <memory>

namespace ulna {

/// A cache line, and the widest vector.
constexpr size_t default_alignment = 64;

/// Uninitialised memory; never null, even for no bytes. Throws an Error if there is not enough.
std::shared_ptr<void> allocate(size_t bytes, size_t alignment = default_alignment);

/// Bytes that stay valid as long as this, or a copy of it, lives.
struct SharedBytes {
  std::shared_ptr<const void> data;
  size_t size = 0;

  const std::byte* begin() const { return static_cast<const std::byte*>(data.get()); }

  /// Refuses a range that does not lie within these bytes.
  SharedBytes slice(size_t offset, size_t length) const;
};

}  // namespace ulna

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace ulna {

/// A cache line, and the widest vector.
constexpr size_t default_alignment = 64;

/// Blocks of this size or more are aligned to it, and ask the system for huge pages.
constexpr size_t huge_page_bytes = size_t{2} << 20;

/// Uninitialised memory; never null, even for no bytes. Throws an Error if there is not enough.
std::shared_ptr<void> allocate(size_t bytes, size_t alignment = default_alignment);

class SourceFile;

/// Bytes that stay valid as long as this, or a copy of it, lives.
struct SharedBytes {
  std::shared_ptr<const void> data;
  size_t size = 0;
  /// The model file that they lie in, if any. `data` keeps it alive.
  const SourceFile* file = nullptr;

  const std::byte* begin() const { return static_cast<const std::byte*>(data.get()); }

  std::string_view text() const { return {static_cast<const char*>(data.get()), size}; }

  /// Refuses a range that does not lie within these bytes.
  SharedBytes slice(size_t offset, size_t length) const;
};

/// A copy, aligned as `allocate` does.
SharedBytes copy_bytes(std::string_view bytes);

}  // namespace ulna

#pragma once

#include <cstdint>
#include <string_view>

namespace ulna {

/// Bytes are checked in chunks of this size, so that a part can be checked without the rest.
constexpr size_t checksum_chunk = 16 << 10;

/// Finds accidental damage, as fast as memory can be read. It is a part of the `.ulna` format, so
/// it must never change; docs/saved-models.md has its definition.
uint64_t checksum(std::string_view bytes);

/// The bytes that the checksums of all the chunks of this many bytes take.
constexpr size_t checksums_size(size_t bytes) {
  return (bytes + checksum_chunk - 1) / checksum_chunk * sizeof(uint64_t);
}

/// Whether the chunk of this index has the checksum of this index.
bool chunk_is_intact(std::string_view bytes, std::string_view checksums, size_t index);

[[noreturn]] void refuse_failed_checksum();

}  // namespace ulna

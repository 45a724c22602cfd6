#pragma once

#include <unordered_map>

#include "base/allocation.hpp"
#include "base/file_span.hpp"
#include "base/hash.hpp"

namespace ulna {

/// Something that a backend made, and could make again.
struct PreparedPart {
  FileSpan bytes;
  SharedBytes checksums{};
  /// Whether it may be run as code.
  bool is_trusted = false;
};

using PreparedParts = std::unordered_map<Hash, PreparedPart, Hash::Bucket>;

}  // namespace ulna

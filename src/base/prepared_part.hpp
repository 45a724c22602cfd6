#pragma once

#include <unordered_map>

#include "base/allocation.hpp"
#include "base/hash.hpp"

namespace ulna {

/// Something that a backend made, and could make again.
struct PreparedPart {
  SharedBytes bytes;
  SharedBytes checksums{};
};

using PreparedParts = std::unordered_map<Hash, PreparedPart, Hash::Bucket>;

}  // namespace ulna

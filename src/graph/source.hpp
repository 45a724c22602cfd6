#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/allocation.hpp"
#include "core/hash.hpp"

namespace ulna {

/// A file in which an ONNX model keeps tensors outside itself.
struct ExternalFile {
  std::string location;
  SharedBytes bytes;
};

/// Something that a backend made, and could make again.
struct PreparedPart {
  SharedBytes bytes;
  SharedBytes checksums{};
};

using PreparedParts = std::unordered_map<Hash, PreparedPart, Hash::Bucket>;

/// All that a program is read from, which is all that a `.ulna` file holds.
struct Source {
  SharedBytes model;
  std::string signature{};
  std::vector<ExternalFile> external_files{};
  PreparedParts prepared{};
};

}  // namespace ulna

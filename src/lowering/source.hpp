#pragma once

#include <string>
#include <vector>

#include "base/allocation.hpp"
#include "base/prepared_part.hpp"

namespace ulna {

/// A file in which an ONNX model keeps tensors outside itself.
struct ExternalFile {
  std::string location;
  SharedBytes bytes;
};

/// All that a program is read from, which is all that a `.ulna` file holds.
struct Source {
  SharedBytes model;
  std::string signature{};
  std::vector<ExternalFile> external_files{};
  PreparedParts prepared{};
};

}  // namespace ulna

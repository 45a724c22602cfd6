#pragma once

#include <string>

#include "core/allocation.hpp"

namespace ulna {

/// Maps a whole regular file for reading. The error names the path and the cause.
SharedBytes map_file(const std::string& path);

/// Lets the system take back the pages under these bytes, if they belong to a mapped file.
/// Reading them again fetches them again.
void drop_mapped_pages(const SharedBytes& bytes);

}  // namespace ulna

#pragma once

#include <string>

#include "base/allocation.hpp"

namespace ulna {

/// Maps a whole regular file for reading. The error names the path and the cause.
SharedBytes map_file(const std::string& path);

/// Maps the pages under these bytes in one go, if they belong to a mapped file. That is quicker
/// than a fault for every few.
void load_mapped_pages(const SharedBytes& bytes);

/// Lets the system take back the pages under these bytes, if they belong to a mapped file.
/// Reading them again fetches them again.
void drop_mapped_pages(const SharedBytes& bytes);

}  // namespace ulna

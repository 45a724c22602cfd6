#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ulna/error.hpp>

namespace ulna::support {

/// Reads to the end, so a pipe works too.
std::string read_file(const std::string& path);

/// Refuses what a failed download leaves in a file's place: a Git LFS pointer, or a web page.
void refuse_failed_download(std::string_view contents);

/// Makes the folders on the way. A file appears whole or not at all, and a link to it stays. A pipe
/// or a device is written to directly.
void write_file(const std::string& path, std::string_view contents);

/// In lower case, with the dot.
std::string extension_of(const std::string& path);

bool is_folder(const std::string& path);

/// The paths of the entries that are neither hidden nor folders, sorted.
std::vector<std::string> files_in(const std::string& folder);

std::string path_in(const std::string& folder, const std::string& name);

/// Distinct file names, without an extension, for names from a model. None can leave its folder.
std::vector<std::string> safe_file_names(const std::vector<std::string>& names);

/// Calls `function`, and adds the path to the message of any Error from it.
template <class Function>
auto about_file(const std::string& path, Function function) {
  try {
    return function();
  } catch (const Error& error) {
    throw Error(error.kind(), path + ": " + error.what());
  }
}

}  // namespace ulna::support

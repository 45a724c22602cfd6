#include "support/file_guard.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "support/text.hpp"

namespace ulna::support {
namespace {

/// Linux gives up on a path after this many.
constexpr int most_links = 40;

/// Where a write to the path lands once the folders on the way are made. Unlike `weakly_canonical`,
/// it follows a dangling link, and a link that comes after "new-folder/..".
std::filesystem::path landing_place(const std::filesystem::path& path, int& links_left) {
  std::filesystem::path place;
  for (const std::filesystem::path& part : std::filesystem::absolute(path)) {
    place = (place / part).lexically_normal();
    std::error_code is_no_link;
    const std::filesystem::path target = std::filesystem::read_symlink(place, is_no_link);
    if (!is_no_link && links_left-- > 0) {
      place = landing_place(place.parent_path() / target, links_left);
    }
  }
  return place;
}

}  // namespace

void FileGuard::reads(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) == 0) {
    inputs_.try_emplace({file.st_dev, file.st_ino}, path);
  }
}

void FileGuard::reads(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    reads(path);
  }
}

void FileGuard::writes(const std::string& path) {
  int links_left = most_links;
  const std::string place = landing_place(path, links_left);
  struct stat file {};
  if (stat(path.c_str(), &file) == 0 || stat(place.c_str(), &file) == 0) {
    if (!S_ISREG(file.st_mode)) {
      return;
    }
    if (const auto input = inputs_.find({file.st_dev, file.st_ino}); input != inputs_.end()) {
      refuse("{} is {}, and would be written over; name another place to write to", path,
             input->second == path ? "an input" : "the same file as the input " + input->second);
    }
  }
  if (const auto [other, is_new] = outputs_.try_emplace(place, path); !is_new) {
    refuse("two outputs would be written to one file, as {} and as {}", other->second, path);
  }
}

void FileGuard::writes(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    writes(path);
  }
}

}  // namespace ulna::support

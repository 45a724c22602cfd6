#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/hash.hpp"

namespace ulna::opencl {

/// A folder with one checksummed file for each key. Nothing that is wrong with it is an error, and
/// any number of processes may share it.
class DiskCache {
 public:
  /// Keeps nothing.
  DiskCache() = default;

  /// `folder` is as `SessionOptions::cache_dir`.
  explicit DiskCache(const std::optional<std::string>& folder);

  bool is_on() const { return !folder_.empty(); }
  std::optional<std::string> read(const Hash& key) const;
  void write(const Hash& key, std::string_view contents) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace ulna::opencl

#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backends/common/prepared.hpp"
#include "base/hash.hpp"

namespace ulna::opencl {

/// A folder with one checksummed file for each key. Nothing that is wrong with it is an error, and
/// any number of processes may share it.
class DiskCache {
 public:
  /// Keeps nothing.
  DiskCache() = default;

  /// `folder` is as `SessionOptions::cache_dir`. A saved model's parts come before it.
  explicit DiskCache(const std::optional<std::string>& folder, Prepared* prepared = nullptr);

  /// For what is not worth saving with a model.
  DiskCache folder_only() const { return DiskCache(folder_.string()); }

  bool is_on() const { return !folder_.empty(); }
  std::optional<std::string> read(const Hash& key) const;
  /// From the saved model only if that is trusted.
  std::optional<std::string> read_program(const Hash& key) const;
  void write(const Hash& key, std::string_view contents) const;

  /// See `Prepared::offer`.
  void offer(const Hash& key, std::function<std::string()> fetch) const;

 private:
  std::optional<std::string> read_from_folder(const Hash& key) const;

  std::filesystem::path folder_;
  Prepared* prepared_ = nullptr;
};

}  // namespace ulna::opencl

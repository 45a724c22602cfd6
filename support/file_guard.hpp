#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace ulna::support {

/// Keeps a program from writing over what it reads, or writing two things to one file, by whatever
/// name or link. Give it every input, then every output, before any work is done.
class FileGuard {
 public:
  void reads(const std::string& path);
  void reads(const std::vector<std::string>& paths);

  /// Refuses a file that is an input or another output. Pipes and devices may be shared.
  void writes(const std::string& path);
  void writes(const std::vector<std::string>& paths);

 private:
  /// By device and inode, which hard links share.
  std::map<std::pair<uint64_t, uint64_t>, std::string> inputs_;
  /// By path with the links resolved, since they need not exist yet.
  std::map<std::string, std::string> outputs_;
};

}  // namespace ulna::support

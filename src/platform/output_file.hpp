#pragma once

#include <string>
#include <string_view>

namespace ulna {

/// A file that takes the place of any other only once it is whole. Errors name the path and the
/// cause.
class OutputFile {
 public:
  /// A new file gets `mode`, less the umask. One that replaces another gets that one's.
  explicit OutputFile(std::string path, unsigned mode = 0666);
  OutputFile(const OutputFile&) = delete;
  /// Removes what has not been committed.
  ~OutputFile();

  void write(std::string_view bytes);

  /// Waits until the bytes are on the disk, so that a power cut cannot lose both files.
  void sync();

  void commit();

 private:
  /// With the cause that `errno` gives.
  [[noreturn]] void refuse() const;
  [[noreturn]] void refuse(const std::string& cause) const;

  std::string path_;
  std::string unfinished_;
  int descriptor_ = -1;
};

}  // namespace ulna

#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace ulna {

/// A regular file, held open for reading. Errors name the path and the cause.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  ~InputFile();

  /// When it was opened.
  size_t size() const { return size_; }

  /// All of it, in place. Reading a page that the file has since lost ends the process.
  std::shared_ptr<const void> map() const;

 private:
  [[noreturn]] void refuse(const std::string& cause) const;

  std::string path_;
  int descriptor_;
  size_t size_ = 0;
};

}  // namespace ulna

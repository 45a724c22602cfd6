#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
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

  /// Fills `target` from an offset on. A file that now ends before that is refused as changed.
  void read(size_t offset, std::span<std::byte> target) const;

  /// Refuses a file that has been written to since it was opened, going by its size and times.
  /// Removing it, or renaming another file over it, leaves what is held open as it is.
  void check_unchanged() const;
  [[noreturn]] void refuse_as_changed() const;

  /// Whether the process is so short of descriptors that this one should not be kept.
  bool descriptors_are_scarce() const;

  /// All of it, in place. Reading a page that the file has since lost ends the process.
  std::shared_ptr<const void> map() const;

 private:
  [[noreturn]] void refuse(const std::string& cause) const;

  std::string path_;
  int descriptor_;
  size_t size_ = 0;
  /// In nanoseconds: when its contents last changed, and when anything about it did.
  int64_t modified_ = 0;
  int64_t touched_ = 0;
};

}  // namespace ulna

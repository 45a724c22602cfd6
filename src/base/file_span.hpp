#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/allocation.hpp"

namespace ulna {

class InputFile;

/// A stretch of a file, which is either in memory or still to be read. Copies are cheap.
class FileSpan {
 public:
  FileSpan() = default;
  FileSpan(SharedBytes bytes) : bytes_(std::move(bytes)), size_(bytes_.size) {}

  /// A whole file. It is read in place if `mapped`, and must then not change.
  static FileSpan open(const std::string& path, bool mapped);

  size_t size() const { return size_; }
  /// Refuses a range that does not lie within this one.
  FileSpan slice(size_t offset, size_t length) const;

  /// Null if the bytes are in memory.
  const InputFile* file() const { return file_.get(); }

  /// The bytes where they lie in memory, or else a copy of what the file has now.
  SharedBytes read() const;
  /// Only for a span that has a `file`.
  void read_into(std::byte* target) const;

 private:
  SharedBytes bytes_;
  std::shared_ptr<const InputFile> file_;
  size_t offset_ = 0;
  size_t size_ = 0;
};

/// Maps the pages under these bytes in one go, if they belong to a mapped file.
void load_mapped_pages(const SharedBytes& bytes);

/// Lets the system take back the pages under these bytes, if they belong to a mapped file.
/// Reading them again fetches them again.
void drop_mapped_pages(const SharedBytes& bytes);

}  // namespace ulna

#include "base/source_file.hpp"

#include <atomic>
#include <vector>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/file_span.hpp"

namespace ulna {
namespace {

/// Linux maps this much of a file at a fault, so less would come back with its neighbours.
constexpr size_t least_dropped_bytes = 64 << 10;

/// A copy of the file, or the file itself if it is mapped.
class FileInMemory final : public SourceFile {
 public:
  FileInMemory(SharedBytes bytes, uint64_t number, SharedBytes checksums)
      : SourceFile(bytes.begin(), number),
        bytes_(std::move(bytes)),
        checksums_(std::move(checksums)),
        verified_(checksums_.size / sizeof(uint64_t)) {}

  SharedBytes read(const SharedBytes& slice) const override {
    const size_t begin = offset_of(slice.begin());
    for (size_t chunk = begin / checksum_chunk;
         chunk < verified_.size() && chunk * checksum_chunk < begin + slice.size; ++chunk) {
      if (!verified_[chunk] && !chunk_is_intact(bytes_.text(), checksums_.text(), chunk)) {
        refuse_failed_checksum();
      }
      verified_[chunk] = true;
    }
    return slice;
  }

  void release(const SharedBytes& slice) const override {
    if (slice.size >= least_dropped_bytes) {
      drop_pages(slice);
    }
  }

  void drop_pages(const SharedBytes& slice) const override {
    drop_mapped_pages(bytes_.slice(offset_of(slice.begin()), slice.size));
  }

 private:
  SharedBytes bytes_;
  SharedBytes checksums_;
  /// By chunk, so that each is checked only once.
  mutable std::vector<std::atomic<bool>> verified_;
};

}  // namespace

SharedBytes SourceFile::open(const SharedBytes& bytes, uint64_t number, SharedBytes checksums) {
  const auto file = std::make_shared<FileInMemory>(bytes, number, std::move(checksums));
  return {{file, bytes.begin()}, bytes.size, file.get()};
}

SharedBytes read_checked(const SharedBytes& bytes) {
  return bytes.file != nullptr ? bytes.file->read(bytes) : bytes;
}

SharedBytes fetch(const SharedBytes& bytes) {
  return bytes.file != nullptr ? bytes.file->fetch(bytes) : bytes;
}

}  // namespace ulna

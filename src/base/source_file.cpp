#include "base/source_file.hpp"

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/mapped_file.hpp"

namespace ulna {

SharedBytes SourceFile::open(const SharedBytes& bytes, uint64_t number, SharedBytes checksums) {
  const auto file = std::make_shared<SourceFile>(bytes, number, std::move(checksums));
  return {{file, bytes.begin()}, bytes.size, file.get()};
}

SourceFile::SourceFile(SharedBytes bytes, uint64_t number, SharedBytes checksums)
    : bytes_(std::move(bytes)),
      number_(number),
      checksums_(std::move(checksums)),
      verified_(checksums_.size / sizeof(uint64_t)) {}

Hash SourceFile::key_of(const void* place) const {
  return Hash().add(number_).add(static_cast<const std::byte*>(place) - bytes_.begin());
}

void SourceFile::verify(const SharedBytes& slice) const {
  const size_t begin = slice.begin() - bytes_.begin();
  for (size_t chunk = begin / checksum_chunk;
       chunk < verified_.size() && chunk * checksum_chunk < begin + slice.size; ++chunk) {
    if (!verified_[chunk] && !chunk_is_intact(bytes_.text(), checksums_.text(), chunk)) {
      fail(ErrorKind::file, "the .ulna file is damaged: the model in it fails its checksum");
    }
    verified_[chunk] = true;
  }
}

void SourceFile::drop_pages(const SharedBytes& slice) const {
  drop_mapped_pages(bytes_.slice(slice.begin() - bytes_.begin(), slice.size));
}

}  // namespace ulna

#include "base/file_span.hpp"

#include "base/error.hpp"
#include "platform/input_file.hpp"
#include "platform/pages.hpp"

namespace ulna {
namespace {

/// Up to this size, reading a file in parts would save too little to be worth a descriptor, and the
/// hundred or so system calls.
constexpr size_t largest_read_whole = 512 << 10;

/// As a deleter, it marks the bytes of a mapped file.
struct Mapping {
  std::shared_ptr<const void> pages;
  void operator()(const void*) { pages.reset(); }
};

void advise_if_mapped(const SharedBytes& bytes, Advice advice) {
  if (bytes.size >= page_bytes() && std::get_deleter<Mapping>(bytes.data) != nullptr) {
    advise(bytes.begin(), bytes.size, advice);
  }
}

}  // namespace

FileSpan FileSpan::open(const std::string& path, bool mapped) {
  FileSpan whole;
  whole.file_ = std::make_shared<InputFile>(path);
  whole.size_ = whole.file_->size();
  if (mapped && whole.size_ > 0) {
    const std::shared_ptr<const void> pages = whole.file_->map();
    return SharedBytes{{pages.get(), Mapping{pages}}, whole.size_};
  }
  if (whole.size_ <= largest_read_whole || whole.file_->descriptors_are_scarce()) {
    SharedBytes bytes = whole.read();
    whole.file_->check_unchanged();
    return bytes;
  }
  return whole;
}

FileSpan FileSpan::slice(size_t offset, size_t length) const {
  if (!file_) {
    return bytes_.slice(offset, length);
  }
  require(offset <= size_ && length <= size_ - offset,
          "{} bytes at offset {} lie past the end of the {} that there are", length, offset, size_);
  FileSpan part = *this;
  part.offset_ += offset;
  part.size_ = length;
  return part;
}

SharedBytes FileSpan::read() const {
  if (!file_) {
    return bytes_;
  }
  const std::shared_ptr<void> copy = allocate(size_);
  if (size_ >= least_populated_bytes) {
    advise(copy.get(), size_, Advice::about_to_write);
  }
  read_into(static_cast<std::byte*>(copy.get()));
  return {copy, size_};
}

void FileSpan::read_into(std::byte* target) const { file_->read(offset_, {target, size_}); }

void load_mapped_pages(const SharedBytes& bytes) { advise_if_mapped(bytes, Advice::about_to_read); }

void drop_mapped_pages(const SharedBytes& bytes) { advise_if_mapped(bytes, Advice::discard); }

}  // namespace ulna

#include "base/lazy_file.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/arithmetic.hpp"
#include "base/checksum.hpp"
#include "base/error_context.hpp"
#include "base/source_file.hpp"
#include "platform/input_file.hpp"
#include "platform/pages.hpp"

namespace ulna {
namespace {

/// The chunk of a file that brings no checksums: a page, so that holes are as large as can be.
constexpr size_t own_chunk = 4 << 10;

/// Chunks are checked this many bytes at a time, while the read has them in the cache.
constexpr size_t bytes_per_read = 128 << 10;

std::shared_ptr<void> reserved(size_t bytes) {
  std::shared_ptr<void> pages = reserve_pages(bytes);
  if (!pages) {
    out_of_memory(bytes);
  }
  return pages;
}

/// Unlike the heap's, this memory goes back to the system as soon as it is freed.
std::shared_ptr<void> pages_for(size_t bytes) {
  if (bytes >= huge_page_bytes) {
    return allocate(bytes);
  }
  std::shared_ptr<void> pages = reserved(bytes);
  advise(pages.get(), bytes, Advice::about_to_write);
  return pages;
}

class LazyFile final : public SourceFile {
 public:
  LazyFile(FileSpan span, const std::shared_ptr<void>& image, uint64_t number,
           SharedBytes checksums)
      : SourceFile(image.get(), number),
        span_(std::move(span)),
        image_(image, static_cast<std::byte*>(image.get())),
        checksums_(std::move(checksums)),
        chunk_(checksums_.size > 0 ? checksum_chunk : own_chunk),
        in_image_(ceil_div(span_.size(), chunk_)) {}

  /// Reads all but the holes. The image never changes after that.
  void fill_image(HoleFinder find_holes) {
    std::vector<ByteRange> holes = find_holes(span_.size(), [&](size_t offset, size_t size) {
      offset = std::min(offset, span_.size());
      size = std::min(size, span_.size() - offset);
      add_to_image({offset, offset + size});
      return std::string_view(reinterpret_cast<const char*>(image_.get() + offset), size);
    });
    std::ranges::sort(holes, {}, &ByteRange::begin);
    size_t done = 0;
    for (const ByteRange& hole : holes) {
      add_to_image({done, std::min(hole.begin, span_.size())});
      done = std::max(done, hole.end);
    }
    add_to_image({done, span_.size()});
  }

  SharedBytes read(const SharedBytes& slice) const override {
    const ByteRange range = range_of(slice);
    if (is_in_image(range)) {
      return slice;
    }
    const std::lock_guard lock(mutex_);
    if (SharedBytes part = part_of_copy(range); part.data) {
      return part;
    }
    return copy_from_file(range, [](size_t bytes) { return allocate(bytes); });
  }

  SharedBytes fetch(const SharedBytes& slice) const override {
    const ByteRange range = range_of(slice);
    if (is_in_image(range)) {
      return slice;
    }
    const std::lock_guard lock(mutex_);
    Copy& copy = copies_[{range.begin, range.end}];
    // Most weights are packed at once, and the heap has the last one's memory still in the cache.
    return {bring_in(copy, range, [](size_t bytes) { return allocate(bytes); }), slice.size};
  }

  void release(const SharedBytes& slice) const override {
    const ByteRange range = range_of(slice);
    const std::lock_guard lock(mutex_);
    for (auto entry = copies_.lower_bound({range.begin, 0});
         entry != copies_.end() && entry->first.second <= range.end; ++entry) {
      kept_bytes_ -= entry->second.kept ? entry->first.second - entry->first.first : 0;
      entry->second.kept = nullptr;
      entry->second.is_expected = false;
    }
  }

  void expect(const SharedBytes& slice) const override {
    if (const ByteRange range = range_of(slice); !is_in_image(range)) {
      const std::lock_guard lock(mutex_);
      copies_.try_emplace({range.begin, range.end}, Copy{.is_expected = true});
    }
  }

  size_t expected_bytes() const override {
    const std::lock_guard lock(mutex_);
    size_t bytes = 0;
    for (const auto& [range, copy] : copies_) {
      bytes += copy.is_expected ? range.second - range.first : 0;
    }
    return std::min(bytes, most_kept_bytes());
  }

  void fetch_expected() const override {
    const std::lock_guard lock(mutex_);
    for (auto& [range, copy] : copies_) {
      if (copy.is_expected && may_keep(range.second - range.first)) {
        bring_in(copy, {range.first, range.second}, pages_for);
      }
    }
  }

 private:
  using Allocate = std::shared_ptr<void> (*)(size_t bytes);

  struct Copy {
    std::shared_ptr<const void> kept{};
    /// It outlasts `kept` while a plan uses the bytes as they are.
    std::weak_ptr<const void> in_use{};
    bool is_expected = false;
  };

  ByteRange range_of(const SharedBytes& slice) const {
    const size_t begin = offset_of(slice.begin());
    return {begin, begin + slice.size};
  }

  /// Null unless the nearest slice that was fetched holds the range, and is still in memory.
  SharedBytes part_of_copy(ByteRange range) const {
    auto entry = copies_.upper_bound({range.begin, SIZE_MAX});
    if (entry == copies_.begin() || (--entry)->first.second < range.end) {
      return {};
    }
    const auto [begin, end] = entry->first;
    const SharedBytes copy{entry->second.in_use.lock(), end - begin};
    return copy.data ? copy.slice(range.begin - begin, range.end - range.begin) : SharedBytes();
  }

  ByteRange whole_chunks(ByteRange range) const {
    return {range.begin - range.begin % chunk_,
            std::min(round_up(range.end, chunk_), span_.size())};
  }

  bool is_in_image(ByteRange range) const {
    for (size_t chunk = range.begin / chunk_; chunk * chunk_ < range.end; ++chunk) {
      if (!in_image_[chunk]) {
        return range.begin == range.end;
      }
    }
    return true;
  }

  void add_to_image(ByteRange range) {
    const size_t last = range.begin < range.end ? ceil_div(range.end, chunk_) : 0;
    for (size_t first = range.begin / chunk_; first < last; ++first) {
      size_t end = first;
      for (; end < last && !in_image_[end]; ++end) {
        in_image_[end] = true;
      }
      if (end > first) {
        const ByteRange run = whole_chunks({first * chunk_, end * chunk_});
        advise(image_.get() + run.begin, run.end - run.begin, Advice::about_to_write);
        read_chunks(run, image_.get() + run.begin);
        first = end;
      }
    }
  }

  /// Only tensors that overlap can come to more than the file, and a hostile one has many.
  size_t most_kept_bytes() const { return 2 * span_.size(); }
  bool may_keep(size_t bytes) const { return kept_bytes_ + bytes <= most_kept_bytes(); }

  std::shared_ptr<const void> bring_in(Copy& copy, ByteRange range, Allocate room) const {
    std::shared_ptr<const void> bytes = copy.in_use.lock();
    if (!bytes) {
      copy.in_use = bytes = copy_from_file(range, room).data;
    }
    if (!copy.kept && may_keep(range.end - range.begin)) {
      copy.kept = bytes;
      kept_bytes_ += range.end - range.begin;
    }
    copy.is_expected = false;
    return bytes;
  }

  SharedBytes copy_from_file(ByteRange range, Allocate room) const {
    const ByteRange chunks = whole_chunks(range);
    // With a count of its own, or a weak pointer would hold on to a block of the heap.
    const auto memory = std::make_shared<std::shared_ptr<void>>(room(chunks.end - chunks.begin));
    auto* first = static_cast<std::byte*>(memory->get());
    read_chunks(chunks, first);
    return {{memory, first + (range.begin - chunks.begin)}, range.end - range.begin};
  }

  void read_chunks(ByteRange chunks, std::byte* target) const {
    for (size_t begin = chunks.begin; begin < chunks.end; begin += bytes_per_read) {
      const size_t size = std::min(bytes_per_read, chunks.end - begin);
      std::byte* part = target + (begin - chunks.begin);
      span_.slice(begin, size).read_into(part);
      const std::string_view text(reinterpret_cast<const char*>(part), size);
      if (checksums_.size > 0) {
        check_against_checksums(begin / chunk_, text);
      } else {
        check_against_first_reading(begin / chunk_, text);
      }
    }
  }

  void check_against_checksums(size_t first_chunk, std::string_view bytes) const {
    const std::string_view checksums = checksums_.text().substr(first_chunk * sizeof(uint64_t));
    for (size_t i = 0; i * chunk_ < bytes.size(); ++i) {
      if (!chunk_is_intact(bytes, checksums, i)) {
        span_.file()->check_unchanged();
        refuse_failed_checksum();
      }
    }
  }

  void check_against_first_reading(size_t first_chunk, std::string_view bytes) const {
    const size_t count = ceil_div(bytes.size(), chunk_);
    first_sums_.resize(std::max(first_sums_.size(), first_chunk + count));
    const std::span<uint64_t> known = std::span(first_sums_).subspan(first_chunk, count);
    if (std::ranges::find(known, 0) != known.end()) {
      // With nothing to hold a first reading against, the file's times have to vouch for it.
      span_.file()->check_unchanged();
    }
    for (size_t i = 0; i < count; ++i) {
      const uint64_t sum = checksum(bytes.substr(i * chunk_, chunk_)) | 1;
      if (known[i] != 0 && known[i] != sum) {
        span_.file()->refuse_as_changed();
      }
      known[i] = sum;
    }
  }

  FileSpan span_;
  std::shared_ptr<std::byte> image_;
  SharedBytes checksums_;
  size_t chunk_;
  /// By chunk.
  std::vector<bool> in_image_;

  mutable std::mutex mutex_;
  /// By chunk: its checksum when it was first read, made odd. Zero until then.
  mutable std::vector<uint64_t> first_sums_;
  /// By where the slice begins and ends.
  mutable std::map<std::pair<size_t, size_t>, Copy> copies_;
  mutable size_t kept_bytes_ = 0;
};

}  // namespace

SharedBytes open_source_file(const FileSpan& span, uint64_t number, SharedBytes checksums,
                             HoleFinder find_holes) {
  if (span.file() == nullptr || span.size() < least_hole_bytes) {
    return SourceFile::open(span.read(), number, std::move(checksums));
  }
  const std::shared_ptr<void> image = reserved(span.size());
  const auto file = std::make_shared<LazyFile>(span, image, number, std::move(checksums));
  file->fill_image(find_holes);
  return {{file, image.get()}, span.size(), file.get()};
}

std::vector<ByteRange> one_hole(size_t size, Peek) { return {{0, size}}; }

}  // namespace ulna

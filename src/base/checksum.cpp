#include "base/checksum.hpp"

#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace ulna {
namespace {

/// Fletcher's two running sums, for each of the eight words of a cache line.
class LineSums {
 public:
  static constexpr size_t line_bytes = 64;

  void add(const char* line) {
#pragma GCC unroll 4
    for (size_t i = 0; i < pairs; ++i) {
      WordPair words;
      std::memcpy(&words, line + i * sizeof words, sizeof words);
      // Without the shift, changes to the top bits of two words could cancel in both sums.
      first_[i] += words ^ (words >> 32);
      second_[i] += first_[i];
    }
  }

  uint64_t fold(uint64_t result) const {
    // 2^64 over the golden ratio: an odd number that spreads each bit over all the higher ones.
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    for (size_t word = 0; word < 2 * pairs; ++word) {
      for (const uint64_t sum : {first_[word / 2][word % 2], second_[word / 2][word % 2]}) {
        result = std::rotl((result ^ sum) * golden_ratio, 29);
      }
    }
    return result;
  }

 private:
  using WordPair [[gnu::vector_size(16)]] = uint64_t;
  static constexpr size_t pairs = line_bytes / sizeof(WordPair);

  WordPair first_[pairs]{};
  WordPair second_[pairs]{};
};

}  // namespace

uint64_t checksum(std::string_view bytes) {
  LineSums sums;
  size_t done = 0;
  for (; bytes.size() - done >= LineSums::line_bytes; done += LineSums::line_bytes) {
    // The processor's own prefetching stops at the end of each page.
    constexpr size_t half_a_page = 2048;
    __builtin_prefetch(bytes.data() + done + half_a_page);
    sums.add(bytes.data() + done);
  }
  if (done < bytes.size()) {
    char last[LineSums::line_bytes]{};
    bytes.copy(last, sizeof last, done);
    sums.add(last);
  }
  return sums.fold(bytes.size());
}

bool chunk_is_intact(std::string_view bytes, std::string_view checksums, size_t index) {
  uint64_t expected = 0;
  std::memcpy(&expected, &checksums[index * sizeof expected], sizeof expected);
  return checksum(bytes.substr(index * checksum_chunk, checksum_chunk)) == expected;
}

void refuse_failed_checksum() {
  fail(ErrorKind::file, "the .ulna file is damaged: the model in it fails its checksum");
}

}  // namespace ulna

// libsndfile parses and decodes. It misreads two common forms, whose samples are therefore handed
// to it again without the header: a stream whose length was left at zero, and ALSA's S24_LE.

#include "wav.hpp"

#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>
#include <numeric>
#include <string>

#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// A file in memory, opened by libsndfile.
class SoundFile {
 public:
  /// `layout` describes samples that have no header.
  explicit SoundFile(std::string_view contents, const SF_INFO& layout = {})
      : contents_(contents), info_(layout) {
    SF_VIRTUAL_IO callbacks{length, seek, read, nullptr, tell};
    file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info_, this));
    if (!file_) {
      refuse("the WAV file is cut off, damaged or in an unknown format: {}", sf_strerror(nullptr));
    }
  }
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  const SF_INFO& info() const { return info_; }

  /// From the first sample to the end of the file.
  std::string_view body() {
    sf_seek(file_.get(), 0, SEEK_SET);
    return rest();
  }

  /// As the header states it.
  size_t chunk_size(std::string_view name) const {
    SF_CHUNK_INFO chunk{};
    sf_get_chunk_size(find_chunk(name), &chunk);
    return chunk.datalen;
  }

  /// Whether samples of 24 bits take 4 bytes each.
  bool has_padded_samples() const {
    struct {
      uint16_t tag, channels;
      uint32_t frames_per_second, bytes_per_second;
      uint16_t bytes_per_frame, bits_per_sample;
    } fields{};
    SF_CHUNK_INFO chunk{};
    chunk.datalen = sizeof fields;
    chunk.data = &fields;
    sf_get_chunk_data(find_chunk("fmt "), &chunk);
    return fields.bits_per_sample == 24 && fields.bytes_per_frame == 4 * fields.channels;
  }

  Sound mix() {
    Sound sound{info_.samplerate, info_.channels};
    // By blocks, since a header can claim any number of frames.
    constexpr sf_count_t block_frames = 1024;
    std::vector<double> block(block_frames * info_.channels);
    while (const sf_count_t frames = sf_readf_double(file_.get(), block.data(), block_frames)) {
      for (sf_count_t i = 0; i < frames; ++i) {
        const double* frame = &block[i * info_.channels];
        sound.samples.push_back(std::reduce(frame, frame + info_.channels) / info_.channels);
      }
    }
    if (sound.samples.empty()) {
      refuse("the WAV file has no samples");
    }
    return sound;
  }

 private:
  SF_CHUNK_ITERATOR* find_chunk(std::string_view name) const {
    SF_CHUNK_INFO wanted{};
    wanted.id_size = name.copy(wanted.id, sizeof wanted.id);
    return sf_get_chunk_iterator(file_.get(), &wanted);
  }

  std::string_view rest() const {
    return contents_.substr(std::min<size_t>(position_, contents_.size()));
  }

  static SoundFile& of(void* self) { return *static_cast<SoundFile*>(self); }
  static sf_count_t length(void* self) { return std::ssize(of(self).contents_); }
  static sf_count_t tell(void* self) { return of(self).position_; }
  static sf_count_t seek(sf_count_t offset, int whence, void* self) {
    const sf_count_t base = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? tell : length)(self);
    return of(self).position_ = std::max<sf_count_t>(base + offset, 0);
  }
  static sf_count_t read(void* bytes, sf_count_t count, void* self) {
    const sf_count_t copied = of(self).rest().copy(static_cast<char*>(bytes), count);
    of(self).position_ += copied;
    return copied;
  }

  std::string_view contents_;
  sf_count_t position_ = 0;
  SF_INFO info_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
};

/// A program that writes to a pipe cannot go back to fill the sizes in, and leaves them at zero or
/// at about 2 or 4 GiB. A file that is truly empty has its own size right.
bool is_streamed(std::string_view contents, size_t data_size) {
  constexpr size_t smallest_placeholder = 0x7fff0000;
  uint32_t riff_size = 0;
  std::memcpy(&riff_size, contents.data() + 4, sizeof riff_size);
  return data_size >= smallest_placeholder ||
         (data_size == 0 && riff_size + size_t{8} != contents.size());
}

/// Makes 32-bit samples of 24-bit ones in 4 bytes. ALSA puts them in the low three, under a byte
/// that is zero, the sign or junk. Other writers follow the WAV format, and use the high three.
std::string widen_padded(std::string_view data) {
  bool could_be_high = true;
  bool has_plain_top = true;
  for (size_t i = 0; i + 4 <= data.size(); i += 4) {
    const char sign = (data[i + 2] & 0x80) != 0 ? '\xff' : '\0';
    could_be_high &= data[i] == '\0';
    has_plain_top &= data[i + 3] == '\0' || data[i + 3] == sign;
  }
  std::string wide(data);
  if (has_plain_top || !could_be_high) {
    for (size_t i = 0; i + 4 <= data.size(); i += 4) {
      wide[i] = '\0';
      data.copy(&wide[i + 1], 3, i);
    }
  }
  return wide;
}

Sound mix_headerless(std::string_view data, SF_INFO layout, int sample_format) {
  layout.format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | sample_format;
  return SoundFile(data, layout).mix();
}

}  // namespace

bool is_wav(std::string_view contents) {
  return contents.size() >= 12 && contents.starts_with("RIFF") && contents.substr(8, 4) == "WAVE";
}

Sound decode_wav(std::string_view contents) {
  SoundFile file(contents);
  const size_t stated_size = file.chunk_size("data");
  std::string_view data = file.body();
  if (!is_streamed(contents, stated_size)) {
    if (stated_size > data.size()) {
      refuse("the WAV file is cut off: {} more bytes were expected", stated_size - data.size());
    }
    data = data.substr(0, stated_size);
  } else if (data.empty()) {
    refuse("the WAV file is cut off before its first sample");
  }
  if (file.has_padded_samples()) {
    return mix_headerless(widen_padded(data), file.info(), SF_FORMAT_PCM_32);
  }
  if (stated_size == 0 && !data.empty()) {
    return mix_headerless(data, file.info(), file.info().format & SF_FORMAT_SUBMASK);
  }
  return file.mix();
}

}  // namespace ulna::cli

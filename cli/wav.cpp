#include "wav.hpp"

#include <bit>
#include <cstring>

#include "using_support.hpp"

namespace ulna::cli {
namespace {

constexpr uint64_t integer_samples = 1;
constexpr uint64_t float_samples = 3;
/// The real format then starts the GUID at byte 24.
constexpr uint64_t extensible_format = 0xfffe;

uint64_t little_endian(std::string_view bytes, size_t position, size_t width) {
  if (position + width > bytes.size()) {
    refuse("the WAV file is cut off or damaged");
  }
  uint64_t number = 0;
  std::memcpy(&number, bytes.data() + position, width);
  return number;
}

std::string_view find_chunk(std::string_view contents, std::string_view name) {
  for (size_t position = 12; position + 8 <= contents.size();) {
    const size_t size = little_endian(contents, position + 4, 4);
    if (contents.substr(position, 4) != name) {
      position += 8 + size + size % 2;
      continue;
    }
    const std::string_view rest = contents.substr(position + 8);
    // A program that writes to a pipe cannot go back to fill the size in.
    const bool is_streamed = size == 0 || size >= 0x7fff0000;
    if (size > rest.size() && !is_streamed) {
      refuse("the WAV file is cut off: {} more bytes were expected", size - rest.size());
    }
    return is_streamed ? rest : rest.substr(0, size);
  }
  refuse("the WAV file is cut off or damaged: it has no '{}' chunk", name);
}

double sample_value(uint64_t bits, size_t width, bool is_real) {
  if (is_real) {
    return width == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                      : std::bit_cast<double>(bits);
  }
  // Only single bytes are unsigned.
  const uint64_t twos_complement = width == 1 ? bits ^ 0x80 : bits;
  return static_cast<double>(static_cast<int64_t>(twos_complement << (64 - 8 * width))) / 0x1p63;
}

}  // namespace

bool is_wav(std::string_view contents) {
  return contents.size() >= 12 && contents.starts_with("RIFF") && contents.substr(8, 4) == "WAVE";
}

Sound decode_wav(std::string_view contents) {
  const std::string_view header = find_chunk(contents, "fmt ");
  const uint64_t tag = little_endian(header, 0, 2);
  const uint64_t encoding = tag == extensible_format ? little_endian(header, 24, 2) : tag;
  const size_t channels = little_endian(header, 2, 2);
  const size_t width = (little_endian(header, 14, 2) + 7) / 8;
  const bool is_real = encoding == float_samples && (width == 4 || width == 8);
  if (channels == 0 || (!is_real && (encoding != integer_samples || width < 1 || width > 4))) {
    refuse("the WAV file has {} channels in the format {}; save it as PCM or floats", channels,
           encoding);
  }
  Sound sound{static_cast<int64_t>(little_endian(header, 4, 4)), static_cast<int64_t>(channels)};
  const std::string_view data = find_chunk(contents, "data");
  sound.samples.resize(data.size() / (channels * width));
  for (size_t i = 0; i < sound.samples.size() * channels; ++i) {
    sound.samples[i / channels] +=
        sample_value(little_endian(data, i * width, width), width, is_real) / channels;
  }
  if (sound.samples.empty()) {
    refuse("the WAV file has no samples");
  }
  return sound;
}

}  // namespace ulna::cli

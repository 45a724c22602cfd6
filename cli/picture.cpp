#include "picture.hpp"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "using_support.hpp"

namespace ulna::cli {
namespace {

std::string_view format_name(std::string_view contents) {
  if (contents.starts_with("\xff\xd8\xff")) {
    return "JPEG";
  }
  if (contents.starts_with("\x89PNG")) {
    return "PNG";
  }
  return contents.starts_with("BM") ? "BMP" : "";
}

/// Feeds the decoder, and notices if it asks for more than there is: stb_image itself would make
/// up the missing part of a JPEG or BMP.
struct Feed {
  static int read(void* self, char* bytes, int size) {
    Feed& feed = *static_cast<Feed*>(self);
    feed.ran_out |= feed.rest.empty();
    const size_t count = feed.rest.copy(bytes, size);
    feed.rest.remove_prefix(count);
    return static_cast<int>(count);
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<Feed*>(self)->rest;
    rest.remove_prefix(std::min<size_t>(count, rest.size()));
  }
  static int is_at_end(void* self) { return static_cast<Feed*>(self)->rest.empty() ? 1 : 0; }

  static constexpr stbi_io_callbacks callbacks{read, skip, is_at_end};
  std::string_view rest;
  bool ran_out = false;
};

/// What sets a JPEG apart that is valid, but beyond stb_image. Empty for any other file. The marker
/// of the frame header names the coding, and its first field is the precision (ITU-T T.81, B.2.2).
std::string_view rare_jpeg_kind(std::string_view contents) {
  const auto byte = [&](size_t at) { return static_cast<unsigned char>(contents[at]); };
  for (size_t at = 2; format_name(contents) == "JPEG" && at + 4 < contents.size();) {
    const int marker = byte(at + 1);
    if (byte(at) != 0xff || marker == 0xff) {
      ++at;
    } else if (marker < 0xc0 || marker > 0xcf || marker == 0xc4) {
      at += 2 + 256 * byte(at + 2) + byte(at + 3);
    } else if (marker >= 0xc9) {
      return "arithmetic-coded";
    } else if (marker >= 0xc3) {
      return marker == 0xc3 ? "lossless" : "hierarchical";
    } else {
      return byte(at + 4) == 12 ? "12-bit" : "";
    }
  }
  return "";
}

struct Decoded {
  int width = 0;
  int height = 0;
  int channels = 0;
  std::unique_ptr<uint16_t[], void (*)(void*)> samples{nullptr, stbi_image_free};
};

Decoded decode(std::string_view contents) {
  Decoded image;
  Feed header{contents};
  stbi_info_from_callbacks(&Feed::callbacks, &header, &image.width, &image.height, nullptr);
  // A BMP that is stored from the top has a negative height.
  check_pixel_count(image.width, std::abs(int64_t{image.height}));
  Feed feed{contents};
  image.samples.reset(stbi_load_16_from_callbacks(&Feed::callbacks, &feed, &image.width,
                                                  &image.height, &image.channels, 0));
  if (const std::string_view kind = image.samples ? "" : rare_jpeg_kind(contents); !kind.empty()) {
    refuse("the JPEG file is {}, which is not supported; save it as a baseline JPEG or a PNG",
           kind);
  }
  if (feed.ran_out || (!image.samples && feed.rest.empty())) {
    refuse("the {} file is cut off or damaged", format_name(contents));
  }
  if (!image.samples || image.width == 0 || image.height == 0) {
    refuse("the {} file cannot be decoded: {}", format_name(contents),
           image.samples ? "it has no pixels" : stbi_failure_reason());
  }
  return image;
}

/// How to get from a place in the upright picture to the stored one: mirror, then transpose.
struct Orientation {
  bool mirror_x;
  bool mirror_y;
  bool transpose;
};

/// For the EXIF orientations 1 to 8.
constexpr Orientation orientations[] = {
    {false, false, false}, {true, false, false}, {true, true, false}, {false, true, false},
    {false, false, true},  {true, false, true},  {true, true, true},  {false, true, true}};

int exif_orientation(std::string_view contents) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(contents.data()),
                              static_cast<unsigned>(contents.size())),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) {
    return 1;
  }
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Picture upright(const Decoded& image, const Orientation& orientation) {
  Picture picture{image.width, image.height, image.channels};
  if (orientation.transpose) {
    std::swap(picture.width, picture.height);
  }
  picture.values.reserve(picture.width * picture.height * picture.channels);
  for (int64_t y = 0; y < picture.height; ++y) {
    for (int64_t x = 0; x < picture.width; ++x) {
      int64_t column = orientation.mirror_x ? picture.width - 1 - x : x;
      int64_t row = orientation.mirror_y ? picture.height - 1 - y : y;
      if (orientation.transpose) {
        std::swap(column, row);
      }
      const uint16_t* pixel = &image.samples[(row * image.width + column) * image.channels];
      for (int channel = 0; channel < image.channels; ++channel) {
        picture.values.push_back(static_cast<float>(pixel[channel]) / (65535 / 255.0F));
      }
    }
  }
  return picture;
}

}  // namespace

bool is_picture(std::string_view contents) { return !format_name(contents).empty(); }

Picture decode_picture(std::string_view contents) {
  const Decoded image = decode(contents);
  const int orientation = exif_orientation(contents);
  Picture picture = upright(image, orientations[orientation - 1]);
  picture.history.push_back(format("{}x{} {} {}", image.width, image.height,
                                   channels_name(image.channels), format_name(contents)));
  if (orientation != 1) {
    picture.history.push_back(format("turned upright (EXIF orientation {})", orientation));
  }
  return picture;
}

void check_pixel_count(int64_t width, int64_t height) {
  constexpr int64_t most_pixels = int64_t{1} << 28;
  if (height > 0 && width > most_pixels / height) {
    refuse("a picture of {}x{} is too large: the limit is {} pixels", width, height, most_pixels);
  }
}

std::string_view channels_name(int64_t channels) {
  constexpr std::string_view names[] = {"grey", "grey and alpha", "RGB", "RGBA"};
  return names[channels - 1];
}

}  // namespace ulna::cli

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ulna::cli {

/// Rows from the top, with the channels of a pixel side by side and values from 0 to 255.
struct Picture {
  int64_t width = 0;
  int64_t height = 0;
  /// Grey, grey and alpha, RGB, or RGB and alpha.
  int64_t channels = 0;
  std::vector<float> values{};
  /// What was read and what has been done to it since, to tell the user.
  std::vector<std::string> history{};
};

/// Whether the contents start as a JPEG, PNG or BMP file does.
bool is_picture(std::string_view contents);

/// The picture as a viewer shows it: turned upright if its EXIF data says so.
Picture decode_picture(std::string_view contents);

/// Refuses a size that no camera gives. A small file can claim more than fits in memory.
void check_pixel_count(int64_t width, int64_t height);

/// "grey", "RGB" and so on.
std::string_view channels_name(int64_t channels);

}  // namespace ulna::cli

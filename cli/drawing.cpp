#include "drawing.hpp"

#include <stb/stb_easy_font.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "picture_edits.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

using Colour = std::array<uint8_t, 3>;

/// Dark enough for white text.
constexpr Colour frame_colours[] = {{220, 38, 38},  {37, 99, 235}, {5, 130, 90},
                                    {147, 51, 234}, {194, 90, 12}, {14, 116, 144}};
constexpr Colour white{255, 255, 255};

class Canvas {
 public:
  explicit Canvas(Picture picture)
      : width_(static_cast<int>(picture.width)), height_(static_cast<int>(picture.height)) {
    convert_channels(picture, 3);
    for (const float value : picture.values) {
      samples_.push_back(static_cast<uint8_t>(std::lround(value)));
    }
  }

  void add(const Detection& detection) {
    const Colour colour = frame_colours[detection.index % std::size(frame_colours)];
    const double left = detection.left * width_;
    const double top = detection.top * height_;
    const double right = detection.right * width_;
    const double bottom = detection.bottom * height_;
    const double line = 2 * unit_;
    fill(left, top, right, top + line, colour);
    fill(left, bottom - line, right, bottom, colour);
    fill(left, top, left + line, bottom, colour);
    fill(right - line, top, right, bottom, colour);
    caption(format("{} {:.2f}", detection.name(), detection.score), left, top, colour);
  }

  std::string png() const {
    std::string file;
    const auto append = [](void* to, void* bytes, int size) {
      static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
    };
    if (stbi_write_png_to_func(append, &file, width_, height_, 3, samples_.data(), 0) == 0) {
      throw std::bad_alloc();
    }
    return file;
  }

 private:
  void fill(double left, double top, double right, double bottom, const Colour& colour) {
    const auto pixel = [](double position, int size) {
      return std::clamp<int64_t>(std::lround(position), 0, size);
    };
    for (int64_t y = pixel(top, height_); y < pixel(bottom, height_); ++y) {
      for (int64_t x = pixel(left, width_); x < pixel(right, width_); ++x) {
        std::copy(colour.begin(), colour.end(), &samples_[3 * (y * width_ + x)]);
      }
    }
  }

  /// The font has only ASCII, and draws it as rectangles.
  void caption(std::string text, double left, double top, const Colour& colour) {
    struct Corner {
      float x, y, z;
      uint8_t colour[4];
    };
    std::replace_if(
        text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
    const double width = unit_ * (stb_easy_font_width(text.data()) + 4);
    left = std::max(0.0, std::min(left, width_ - width));
    fill(left, top, left + width, top + 12 * unit_, colour);
    std::vector<Corner> corners(64 * text.size());
    const int count = stb_easy_font_print(2, 2, text.data(), nullptr, corners.data(),
                                          static_cast<int>(corners.size() * sizeof(Corner)));
    for (int i = 0; i < count; ++i) {
      const Corner& from = corners[4 * i];
      const Corner& to = corners[4 * i + 2];
      fill(left + unit_ * from.x, top + unit_ * from.y, left + unit_ * to.x, top + unit_ * to.y,
           white);
    }
  }

  int width_;
  int height_;
  /// In pixels, so that lines and letters keep their weight in a large picture.
  double unit_ = 1 + std::max(width_, height_) / 600;
  std::vector<uint8_t> samples_;
};

}  // namespace

std::string draw_detections(Picture picture, const std::vector<Detection>& detections) {
  Canvas canvas(std::move(picture));
  // The best goes on top.
  for (auto detection = detections.rbegin(); detection != detections.rend(); ++detection) {
    canvas.add(*detection);
  }
  return canvas.png();
}

}  // namespace ulna::cli

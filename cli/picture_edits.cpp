#include "picture_edits.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

#include "using_support.hpp"

namespace ulna::cli {
namespace {

constexpr float full = 255;
using Rgba = std::array<float, 4>;

Rgba to_rgba(std::span<const float> pixel) {
  const float alpha = pixel.size() % 2 == 0 ? pixel.back() : full;
  if (pixel.size() < 3) {
    return {pixel[0], pixel[0], pixel[0], alpha};
  }
  return {pixel[0], pixel[1], pixel[2], alpha};
}

Rgba on_white(const Rgba& pixel) {
  const float opacity = pixel[3] / full;
  const auto blend = [&](float value) { return value * opacity + full * (1 - opacity); };
  return {blend(pixel[0]), blend(pixel[1]), blend(pixel[2]), full};
}

/// ITU-R BT.601.
float luma(const Rgba& pixel) { return 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2]; }

/// The weights of the source samples, from `first` on, that make one sample of the result.
struct Filter {
  int64_t first;
  std::vector<double> weights;
};

Filter triangle_filter(int64_t index, int64_t from, int64_t to) {
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  const double centre = (index + 0.5) * step - 0.5;
  Filter filter{std::max<int64_t>(std::ceil(centre - radius), 0), {}};
  const int64_t last = std::min<int64_t>(std::floor(centre + radius), from - 1);
  for (int64_t source = filter.first; source <= last; ++source) {
    filter.weights.push_back(1 - std::abs(source - centre) / radius);
  }
  const double total = std::accumulate(filter.weights.begin(), filter.weights.end(), 0.0);
  for (double& weight : filter.weights) {
    weight /= total;
  }
  return filter;
}

/// Takes [outer, from, inner] to [outer, to, inner].
std::vector<float> resample(const std::vector<float>& values, int64_t from, int64_t to,
                            int64_t inner) {
  const int64_t outer = std::ssize(values) / (from * inner);
  std::vector<float> result(outer * to * inner);
  for (int64_t index = 0; index < to; ++index) {
    const Filter filter = triangle_filter(index, from, to);
    for (int64_t line = 0; line < outer; ++line) {
      float* sums = &result[(line * to + index) * inner];
      const float* source = &values[(line * from + filter.first) * inner];
      for (const double weight : filter.weights) {
        for (int64_t i = 0; i < inner; ++i) {
          sums[i] += static_cast<float>(weight * source[i]);
        }
        source += inner;
      }
    }
  }
  return result;
}

}  // namespace

void convert_channels(Picture& picture, int64_t channels) {
  if (picture.channels == channels) {
    return;
  }
  std::vector<float> values;
  values.reserve(picture.width * picture.height * channels);
  bool blended = false;
  for (size_t i = 0; i < picture.values.size(); i += picture.channels) {
    Rgba pixel = to_rgba(std::span(picture.values).subspan(i, picture.channels));
    if (channels != 4 && pixel[3] != full) {
      pixel = on_white(pixel);
      blended = true;
    }
    if (channels == 1) {
      pixel[0] = luma(pixel);
    }
    values.insert(values.end(), pixel.begin(), pixel.begin() + channels);
  }
  picture.values = std::move(values);
  picture.channels = channels;
  picture.history.push_back(
      format("made {}{}", channels_name(channels), blended ? " on a white background" : ""));
}

void resize(Picture& picture, int64_t width, int64_t height) {
  if (picture.width == width && picture.height == height) {
    return;
  }
  const bool keeps_aspect = picture.width * height == picture.height * width;
  picture.values =
      resample(picture.values, picture.height, height, picture.width * picture.channels);
  picture.values = resample(picture.values, picture.width, width, picture.channels);
  picture.width = width;
  picture.height = height;
  picture.history.push_back(
      format("{} to {}x{}", keeps_aspect ? "resized" : "stretched", width, height));
}

}  // namespace ulna::cli

#include "picture_input.hpp"

#include <algorithm>

#include "picture_edits.hpp"
#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// A letter for each axis, in order of preference where a shape fits several.
constexpr std::string_view layouts[] = {"NHWC", "NCHW", "HWC", "CHW", "NHW", "HW"};

bool fits_axis(char axis, int64_t dim) {
  switch (axis) {
    case 'N':
      return dim == 1 || dim == Shape::open;
    case 'C':
      return dim == 1 || dim == 3 || dim == 4;
    default:
      return dim > 1 || dim == Shape::open;
  }
}

std::string_view layout_of(const TensorInfo& input) {
  const Shape& shape = input.shape;
  if (input.has_rank && input.dtype != DataType::boolean) {
    for (const std::string_view layout : layouts) {
      if (std::equal(layout.begin(), layout.end(), shape.begin(), shape.end(), fits_axis)) {
        return layout;
      }
    }
  }
  refuse(
      "input '{}' is {}, but a picture needs numbers with a height, a width, a batch of 1 and 1, 3 "
      "or 4 channels; give a .npy file, or fix open dimensions with --shape",
      input.name, type_text(input));
}

Shape shape_of(const Picture& picture, std::string_view layout) {
  constexpr std::string_view axes = "NHWC";
  const int64_t dims[] = {1, picture.height, picture.width, picture.channels};
  Shape shape;
  for (const char axis : layout) {
    shape.push_back(dims[axes.find(axis)]);
  }
  return shape;
}

/// From pixels to the elements of the input.
struct PixelScaling {
  Normalization normalization;
  std::optional<Quantization> quantization;
};

PixelScaling choose_scaling(const TensorInfo& input, const Normalization& given) {
  if (!given.mean.empty() || !given.scale.empty()) {
    return {{given.mean.empty() ? std::vector{0.0} : given.mean,
             given.scale.empty() ? std::vector{1.0} : given.scale},
            input.quantization};
  }
  // An 8-bit input was calibrated on whole pictures, so its 256 steps are the pixel values,
  // whatever real range they stand for.
  if (size_of(input.dtype) == 1) {
    return {{{input.dtype == DataType::int8 ? 128.0 : 0.0}, {1.0}}, std::nullopt};
  }
  const bool is_real = is_float(input.dtype) || input.quantization;
  return {{{0.0}, {is_real ? 1.0 / 255 : 1.0}}, input.quantization};
}

void check_count(std::string_view flag, const std::vector<double>& values, int64_t channels) {
  if (values.size() != 1 && std::ssize(values) != channels) {
    refuse("{} has {} values, but the input is {}: give one, or one for each channel", flag,
           values.size(), channels_name(channels));
  }
}

std::vector<double> normalize(const Picture& picture, const Normalization& by, bool is_planar) {
  check_count("--mean", by.mean, picture.channels);
  check_count("--scale", by.scale, picture.channels);
  const int64_t pixels = picture.width * picture.height;
  std::vector<double> values(picture.values.size());
  for (int64_t channel = 0; channel < picture.channels; ++channel) {
    const double mean = by.mean[channel % by.mean.size()];
    const double scale = by.scale[channel % by.scale.size()];
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const int64_t source = pixel * picture.channels + channel;
      const int64_t target = is_planar ? channel * pixels + pixel : source;
      values[target] = (picture.values[source] - mean) * scale;
    }
  }
  return values;
}

std::string formula(const PixelScaling& scaling) {
  const auto& [mean, scale] = scaling.normalization;
  std::string text = "pixel";
  if (mean != std::vector{0.0}) {
    text = format("(pixel - {})", numbers_text(mean));
  }
  if (scale != std::vector{1.0}) {
    text += " * " + numbers_text(scale);
  }
  return scaling.quantization ? text + ", quantised" : text;
}

}  // namespace

Tensor fit_picture(Picture& picture, const TensorInfo& input, const Normalization& normalization) {
  const std::string_view layout = layout_of(input);
  const auto dim = [&](char axis, int64_t otherwise) {
    const size_t index = layout.find(axis);
    const int64_t declared = index == layout.npos ? Shape::open : input.shape[index];
    return declared == Shape::open ? otherwise : declared;
  };
  const int64_t width = dim('W', picture.width);
  const int64_t height = dim('H', picture.height);
  check_pixel_count(width, height);
  convert_channels(picture, dim('C', 1));
  resize(picture, width, height);

  const PixelScaling scaling = choose_scaling(input, normalization);
  const Shape shape = shape_of(picture, layout);
  const std::vector<double> values =
      normalize(picture, scaling.normalization, /*is_planar=*/!layout.ends_with('C'));
  picture.history.push_back(format("given to '{}' as {} {}, each value = {}", input.name, layout,
                                   type_text(input.dtype, shape), formula(scaling)));
  return tensor_of(values, input.dtype, shape, scaling.quantization);
}

}  // namespace ulna::cli

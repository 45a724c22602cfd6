#include "backends/opencl/weight_image.hpp"

#include <algorithm>
#include <bit>
#include <optional>

namespace ulna::opencl {
namespace {

struct PixelType {
  DataType storage;
  /// With four channels, every device that has images has these.
  cl_channel_type channel;
  size_t bytes;
};

constexpr PixelType pixel_types[] = {
    {DataType::float32, CL_FLOAT, 16},       {DataType::float16, CL_HALF_FLOAT, 8},
    {DataType::int16, CL_SIGNED_INT16, 8},   {DataType::int32, CL_SIGNED_INT32, 16},
    {DataType::int8, CL_UNSIGNED_INT32, 16}, {DataType::uint8, CL_UNSIGNED_INT32, 16},
};

/// One row if that fits, and otherwise whole rows whose length is a power of two.
std::optional<cl_image_desc> image_shape(size_t pixels, const ImageLimits& limits) {
  cl_image_desc shape{};
  if (pixels <= limits.longest_line) {
    shape.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
    shape.image_width = pixels;
    return shape;
  }
  shape.image_type = CL_MEM_OBJECT_IMAGE2D;
  shape.image_width =
      std::min(size_t{1} << std::countr_zero(pixels), std::bit_floor(limits.widest));
  if (shape.image_width == 0 || shape.image_width % limits.row_alignment != 0) {
    return std::nullopt;
  }
  shape.image_height = pixels / shape.image_width;
  return shape.image_height <= limits.tallest ? std::optional(shape) : std::nullopt;
}

/// The image goes first.
struct ImageOfBuffer {
  std::shared_ptr<const Buffer> buffer;
  Buffer image;
};

}  // namespace

Parameters weight_image(const Operand& weights, const Device& device, const Traits& traits) {
  Parameters parameters;
  const auto* type = std::ranges::find(pixel_types, weights.storage, &PixelType::storage);
  if (!traits.uses_images() || !weights.buffer || weights.start != 0 ||
      type == std::end(pixel_types)) {
    return parameters;
  }
  std::optional<cl_image_desc> shape =
      image_shape(weights.buffer->size / type->bytes, traits.images);
  if (!shape) {
    return parameters;
  }
  shape->buffer = weights.buffer->get();
  const cl_image_format pixel{CL_RGBA, type->channel};
  cl_mem image =
      api().clCreateImage(device.context(), CL_MEM_READ_ONLY, &pixel, &*shape, nullptr, nullptr);
  if (image == nullptr) {
    return parameters;  // The buffer serves as well.
  }
  const auto both = std::make_shared<ImageOfBuffer>(ImageOfBuffer{weights.buffer, {own(image)}});
  const bool has_rows = shape->image_type == CL_MEM_OBJECT_IMAGE2D;
  parameters.define("W_IMAGE_RANK", has_rows ? 2 : 1)
      .image("w_image", has_rows ? "image2d_t" : "image1d_buffer_t", {both, &both->image});
  if (has_rows) {
    parameters.size("w_image_shift", std::countr_zero(shape->image_width));
  }
  return parameters;
}

}  // namespace ulna::opencl

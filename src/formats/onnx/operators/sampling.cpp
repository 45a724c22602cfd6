#include "base/error.hpp"
#include "builder/resize.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/operators/window.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

using op::UnaryKind;

struct Sampler {
  Interpolation interpolation = Interpolation::linear;
  /// "zeros", "border" or "reflection"
  std::string_view padding = "zeros";
  /// Whether the image ends at the centres of its outer pixels, and not at their edges.
  bool align_corners = false;
};

/// One of the pixels that each sample blends: its index, and its weight.
struct WeightedPixel {
  Value index;
  Value weight;
  /// Absent unless the image is padded with zeros. Where it is false, the index is a stand-in.
  Value is_inside{};
};

/// Folds positions back into the image at its ends.
Value reflect(Value positions, int64_t size, bool align_corners) {
  const double low = align_corners ? 0 : -0.5;
  const double span = static_cast<double>(align_corners ? size - 1 : size);
  if (span == 0) {
    return positions * 0.0;
  }
  const Value phase = binary(op::BinaryKind::remainder, unary(UnaryKind::abs, positions - low),
                             scalar_like(positions, 2 * span));
  return minimum(phase, scalar_like(phase, 2 * span) - phase) + low;
}

/// Keys' kernel with a = -0.75, for distances up to 1 and for those from 1 to 2.
Value cubic_weight(Value distance, bool is_near) {
  const Value d = distance;
  return is_near ? (d * 1.25 - 2.25) * d * d + 1 : ((d * -0.75 + 3.75) * d - 6) * d + 3;
}

/// The pixels along one axis that each position blends, which may lie outside the image.
std::vector<WeightedPixel> nearby_pixels(Value positions, Interpolation interpolation) {
  const Value one = scalar_like(positions, 1);
  if (interpolation == Interpolation::nearest) {
    return {{unary(UnaryKind::round, positions), one}};
  }
  const Value low = unary(UnaryKind::floor, positions);
  const Value past = positions - low;
  const Value short_of = one - past;
  if (interpolation == Interpolation::linear) {
    return {{low, short_of}, {low + 1, past}};
  }
  return {{low - 1, cubic_weight(past + 1, false)},
          {low, cubic_weight(past, true)},
          {low + 1, cubic_weight(short_of, true)},
          {low + 2, cubic_weight(short_of + 1, false)}};
}

std::vector<WeightedPixel> axis_taps(Value positions, int64_t size, const Sampler& sampler) {
  const bool reflects = sampler.padding == "reflection";
  if (reflects && sampler.interpolation == Interpolation::nearest) {
    positions = reflect(positions, size, sampler.align_corners);
  }
  std::vector<WeightedPixel> taps = nearby_pixels(positions, sampler.interpolation);
  for (WeightedPixel& tap : taps) {
    if (reflects) {
      tap.index = reflect(tap.index, size, sampler.align_corners);
    } else if (sampler.padding == "zeros") {
      tap.is_inside = is_within(tap.index, size);
    }
    tap.index = cast(clamp(tap.index, 0, size - 1), DataType::int64);
  }
  return taps;
}

/// Samples images [N, spatial..., C] at positions in pixels, [N, P] for each axis, as [N, P, C].
Value sample(Value images, const Values& positions, const Sampler& sampler) {
  const Dims size = op::spatial_dims(images.shape());
  if (size.rank() < 1 || size.rank() > 3) {
    unsupported("the image {} has {} axes; 1 to 3 are supported", size, size.rank());
  }
  std::vector<WeightedPixel> taps = axis_taps(positions[0], size[0], sampler);
  for (int axis = 1; axis < size.rank(); ++axis) {
    std::vector<WeightedPixel> combined;
    for (const WeightedPixel& inner : axis_taps(positions[axis], size[axis], sampler)) {
      for (const WeightedPixel& outer : taps) {
        combined.push_back({outer.index * size[axis] + inner.index, outer.weight * inner.weight,
                            inner.is_inside ? both(outer.is_inside, inner.is_inside) : Value()});
      }
    }
    taps = std::move(combined);
  }
  Value pixels =
      reshape(cast(images, positions[0].dtype()), {images.dim(0), size.count(), images.dim(-1)});
  // What lies outside reads one more pixel, of zeros. A weight of zero would not hide a stand-in
  // that is NaN or infinite.
  pixels = with_length(pixels, 1, size.count() + (taps[0].is_inside ? 1 : 0));
  Value sum;
  for (const auto& [index, weight, is_inside] : taps) {
    const Value place =
        is_inside ? select_or(is_inside, index, static_cast<double>(size.count())) : index;
    const Value term = gather(pixels, place, 1, 1) *
                       unsqueeze(is_inside ? select_or(is_inside, weight, 0) : weight, {-1});
    sum = sum ? sum + term : term;
  }
  return cast(sum, images.dtype());
}

Value lower_grid_sample(const Call& call) {
  const Value x = call.input(0);
  const Value grid = widened(call.input(1));
  const Dims size = image_dims(x.shape());
  require(is_float(grid.dtype()) && grid.rank() == x.rank() && grid.dim(-1) == size.rank(),
          "the grid {} does not fit the input {}", grid.type(), x.type());
  Sampler sampler{.padding = call.node.text("padding_mode", "zeros"),
                  .align_corners = call.node.flag("align_corners")};
  if (const std::string_view mode = call.node.text("mode", "linear"); !mode.ends_with("linear")) {
    sampler.interpolation = mode == "nearest" ? Interpolation::nearest : Interpolation::cubic;
  }
  const Dims output = op::spatial_dims(grid.shape());
  Values positions;
  for (int axis = 0; axis < size.rank(); ++axis) {
    // The grid names the innermost axis first, and runs from -1 to 1.
    const Value unit =
        reshape(slice(grid, -1, size.rank() - 1 - axis, 1), {grid.dim(0), output.count()}) + 1;
    positions.push_back(sampler.align_corners ? unit / 2 * (size[axis] - 1)
                                              : (unit * size[axis] - 1) / 2);
  }
  const Value samples = sample(channels_last(x), positions, sampler);
  return channels_first(reshape(samples, concatenate(concatenate({x.dim(0)}, output), {x.dim(1)})));
}

Value lower_affine_grid(const Call& call) {
  const Value theta = widened(call.input(0));
  const Dims size = image_dims(call.known_dims(1));
  const int rank = size.rank();
  require(rank > 0 && theta.shape() == Shape{theta.dim(0), rank, rank + 1},
          "theta {} does not fit an image {}", theta.type(), size);
  Values coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Value index = iota(call.graph(), theta.dtype(), size[axis]);
    const auto length = static_cast<double>(size[axis]);
    const Value unit = call.node.flag("align_corners") ? index * (length > 1 ? 2 / (length - 1) : 0)
                                                       : (index * 2 + 1) / length;
    coordinates.push_back(broadcast_to(along_axis(unit - 1, axis, rank), size));
  }
  coordinates.push_back(full(call.graph(), {theta.dtype(), size}, 1));
  const Value points = reshape(stack(coordinates, -1), {size.count(), rank + 1});
  const Value grid = matmul(points, move_axis(theta, 1, 2));
  return cast(reshape(grid, concatenate(concatenate({theta.dim(0)}, size), {rank})),
              call.input(0).dtype());
}

/// What each tap of each window reads once it is offset and masked, as [N, C, taps * windows].
Value deformed_patches(const Call& call, const op::Window& window, const Dims& output) {
  const Value x = call.input(0);
  const int64_t groups = call.node.integer("offset_group", 1);
  require(groups > 0 && x.dim(1) > 0 && x.dim(1) % groups == 0,
          "offset_group {} does not divide {} channels", groups, x.dim(1));
  const int64_t images = x.dim(0) * groups;
  const int64_t taps = window.size.count();
  const Shape places = concatenate(window.size, output);
  const Value offsets =
      reshape(widened(call.input(2)), {images, taps, window.rank(), output.count()});
  Values positions;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Value plain = cast(tap_positions(call.graph(), window, output, axis), offsets.dtype());
    positions.push_back(reshape(broadcast_to(plain, places), {places.count()}) +
                        reshape(slice(offsets, 2, axis, 1), {images, places.count()}));
  }
  const Value grouped = reshape(x, concatenate({images, x.dim(1) / groups}, image_dims(x.shape())));
  Value samples = sample(channels_last(grouped), positions, {});
  if (const Value mask = call.input(4)) {
    samples = samples * reshape(mask, {images, places.count(), 1});
  }
  return reshape(channels_first(samples), {x.dim(0), x.dim(1), places.count()});
}

Value lower_deform_conv(const Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  const Dims image = image_dims(x.shape());
  const op::Window window = sliding_window(call.node, image_dims(weights.shape()), image);
  const Dims output = window.output_size(image);
  const int64_t groups = call.node.integer("group", 1);
  require(groups > 0 && weights.dim(0) % groups == 0, "{} groups do not divide {} filters", groups,
          weights.dim(0));
  const int64_t depth = count_between(weights.shape(), 1, weights.rank());
  const Value columns =
      reshape(deformed_patches(call, window, output), {x.dim(0), groups, depth, output.count()});
  const Value product = matmul(reshape(weights, {groups, weights.dim(0) / groups, depth}), columns);
  const Value y = reshape(product, concatenate({x.dim(0), weights.dim(0)}, output));
  return call.input(3) ? y + along_axis(call.input(3), 1, y.rank()) : y;
}

constexpr Operator sampling_table[] = {
    {"AffineGrid", lower_affine_grid, "align_corners"},
    {"DeformConv", lower_deform_conv, "dilations group kernel_shape offset_group pads strides",
     "1 to 3 spatial axes."},
    {"GridSample", lower_grid_sample,
     "align_corners mode=nearest|linear|cubic|bilinear|bicubic "
     "padding_mode=zeros|border|reflection",
     "1 to 3 spatial axes."},
};

}  // namespace

Operators sampling_operators() { return sampling_table; }

}  // namespace ulna::onnx

// Operators that resize a picture, or trade its size for channels or batches.

#include "base/arithmetic.hpp"
#include "builder/composites.hpp"
#include "builder/resize.hpp"
#include "formats/tflite/definition.hpp"

namespace ulna::tflite {
namespace {

/// Bounds the tables of a resize, which are made while planning.
constexpr int64_t longest_side = int64_t{1} << 20;

/// Where each output element lies in the input. LiteRT works in float32, and the nearest neighbour
/// depends on that rounding.
template <class Options>
std::vector<double> positions(const Options& options, int64_t input, int64_t output, float shift) {
  require(output > 0 && output <= longest_side, "the new size is {}, but must be 1 to {}", output,
          longest_side);
  const int corners = options.align_corners() && output > 1 ? 1 : 0;
  const float scale = static_cast<float>(input - corners) / static_cast<float>(output - corners);
  std::vector<double> result(output);
  for (int64_t i = 0; i < output; ++i) {
    const auto index = static_cast<float>(i);
    result[i] = options.half_pixel_centers() ? (index + 0.5F) * scale - shift : index * scale;
  }
  return result;
}

template <class Options>
Value resized(const Call& call, Value x, const ResizeMode& mode) {
  require_rank(x, 4, "the input");
  const Dims size = call.dims(1);
  require(size.rank() == 2, "the new size is {}, but must be [height, width]", size);
  // Interpolation measures from an element's centre, and rounding down from its edge.
  const float shift = mode.interpolation == Interpolation::linear ? 0.5F : 0;
  for (const int axis : {2, 1}) {
    x = resize(x, axis, positions(call.options<Options>(), x.dim(axis), size[axis - 1], shift),
               mode);
  }
  return x;
}

void resize_bilinear(const Call& call) {
  call.set_output(resized<schema::ResizeBilinearOptions>(call, call.input(0), {}));
}

void resize_nearest(const Call& call) {
  using Options = schema::ResizeNearestNeighborOptions;
  const NearestRule rule =
      call.options<Options>().align_corners() ? NearestRule::half_up : NearestRule::floor;
  call.set_stored(resized<Options>(call, call.stored(0), {Interpolation::nearest, rule}));
}

int64_t divide_exactly(int64_t length, int64_t block) {
  require(block > 0 && length % block == 0, "blocks of {} do not divide a dimension of {}", block,
          length);
  return length / block;
}

/// Views x as `parts`, and puts those axes in another order.
Value rearrange(Value x, const Shape& parts, const Dims& order) {
  return transpose(reshape(x, parts), order);
}

void to_depth(const Call& call) {
  const int64_t block = call.options<schema::SpaceToDepthOptions>().block_size();
  call.set_stored(space_to_depth(call.stored(0), block));
}

void from_depth(const Call& call) {
  const int64_t block = call.options<schema::DepthToSpaceOptions>().block_size();
  call.set_stored(depth_to_space(call.stored(0), block));
}

/// The operands that SPACE_TO_BATCH_ND and its inverse share.
struct Blocks {
  Dims sizes;
  /// The padding or cropping, for every axis of the tensor.
  Dims before;
  Dims after;
};

Blocks read_blocks(const Call& call, int sign) {
  const int rank = call.stored(0).rank();
  Blocks blocks{call.dims(1), filled(rank, 0), filled(rank, 0)};
  const std::vector<int64_t> margins = call.integers(2);
  require(blocks.sizes.rank() < rank && std::cmp_equal(margins.size(), 2 * blocks.sizes.rank()),
          "blocks {} with margins {} do not fit a tensor {}", blocks.sizes, call.stored(2).shape(),
          call.stored(0).shape());
  for (int axis = 0; axis < blocks.sizes.rank(); ++axis) {
    blocks.before[axis + 1] = checked_multiply(margins[2 * axis], sign);
    blocks.after[axis + 1] = checked_multiply(margins[2 * axis + 1], sign);
  }
  return blocks;
}

/// From [batch, (outer, block) for each spatial axis, rest] to [blocks..., batch, outers..., rest].
Dims blocks_first(int spatial_rank) {
  Dims blocks;
  Dims others{0};
  for (int axis = 0; axis < spatial_rank; ++axis) {
    others.push_back(2 * axis + 1);
    blocks.push_back(2 * axis + 2);
  }
  others.push_back(2 * spatial_rank + 1);
  return concatenate(blocks, others);
}

void space_to_batch(const Call& call) {
  const Blocks blocks = read_blocks(call, 1);
  const Value x = pad(call.stored(0), blocks.before, blocks.after, op::PadMode::constant,
                      stored_zero(call.graph(), call.source.output(0)));
  Shape parts{x.dim(0)};
  Shape shape = x.shape();
  for (int axis = 0; axis < blocks.sizes.rank(); ++axis) {
    shape[axis + 1] = divide_exactly(shape[axis + 1], blocks.sizes[axis]);
    shape[0] = checked_multiply(shape[0], blocks.sizes[axis]);
    parts = concatenate(parts, {shape[axis + 1], blocks.sizes[axis]});
  }
  parts.push_back(count_between(shape, blocks.sizes.rank() + 1, shape.rank()));
  call.set_stored(reshape(rearrange(x, parts, blocks_first(blocks.sizes.rank())), shape));
}

void batch_to_space(const Call& call) {
  const Blocks blocks = read_blocks(call, -1);
  const Value x = call.stored(0);
  const int spatial_rank = blocks.sizes.rank();
  Shape shape = x.shape();
  for (int axis = 0; axis < spatial_rank; ++axis) {
    shape[0] = divide_exactly(shape[0], blocks.sizes[axis]);
    shape[axis + 1] = checked_multiply(shape[axis + 1], blocks.sizes[axis]);
  }
  Shape parts = concatenate(blocks.sizes, subrange(x.shape(), 0, spatial_rank + 1));
  parts[spatial_rank] = shape[0];
  parts.push_back(count_between(shape, spatial_rank + 1, shape.rank()));
  const Value y = rearrange(x, parts, inverse_permutation(blocks_first(spatial_rank)));
  call.set_stored(pad(reshape(y, shape), blocks.before, blocks.after));
}

constexpr Definition spatial_table[] = {
    {"BATCH_TO_SPACE_ND", batch_to_space, nullptr, "Up to 3 spatial axes."},
    {"DEPTH_TO_SPACE", from_depth},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
    {"SPACE_TO_BATCH_ND", space_to_batch, nullptr, "Up to 3 spatial axes."},
    {"SPACE_TO_DEPTH", to_depth},
};

}  // namespace

Family spatial_operators() { return spatial_table; }

}  // namespace ulna::tflite

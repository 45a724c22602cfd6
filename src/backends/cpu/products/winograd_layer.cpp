// A 3 x 3 convolution by Winograd's F(m x m, 3 x 3), with m = 2 or 4 (Lavin and Gray, "Fast
// Algorithms for Convolutional Neural Networks").
//
// A tile of m x m outputs is Y = A^T [(G g G^T) * (B^T d B)] A, where d is the tile's (m + 2)^2
// input pixels, g a kernel, and * multiplies point by point. That takes 2.25 or 4 times fewer
// multiplications, for 1.8 or 4 times the weights. Summed over the input channels, each point is a
// GEMM of its own, whose rows are tiles:
//
//   for each batch of tiles
//     for each tile: transform its input                  [point][tile][input channel]
//     for each panel of output channels
//       for each point: one GEMM                          [point][tile][column]
//       for each tile: transform its products, and store epilogue(result)
//
// The transforms mix pixels that share no window, and count on them cancelling again. A NaN or an
// infinity does not, and a no-data value of 1e6 leaves a rounding error near 1. So the transform of
// the input also judges its tile, and one with such a pixel is computed directly in the last loop.
// Its row goes through the GEMMs all the same, where it meets no other row.

#include <algorithm>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/products/gemm_weights.hpp"
#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/winograd_weights.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// The transforms magnify the error of each point's sum, so those must be shorter than others.
constexpr int64_t most_winograd_channels = most_float_products / 2;

constexpr int64_t points_of(int64_t tile) { return (tile + 2) * (tile + 2); }

int64_t tiles_of(const Geometry& shape, int64_t tile) {
  return ceil_div(shape.y.output, tile) * ceil_div(shape.x.output, tile);
}

double transform_cycles(const Geometry& shape, int64_t tile, int64_t channels, int lanes) {
  const int64_t points = tiles_of(shape, tile) * points_of(tile);
  return cost::cycles_per_point * static_cast<double>(points * ceil_div(channels, lanes));
}

const WinogradKernels::Transforms& transforms_for(int64_t tile, const Target& target) {
  const auto& kernels = target.kernels<WinogradKernels>();
  return tile == 2 ? kernels.tile2 : kernels.tile4;
}

int64_t bytes_of_points(const Geometry& shape, int64_t tile) {
  return points_of(tile) * shape.input_channels * shape.output_channels * float_bytes;
}

/// Whether to transform the weights anew for each batch of tiles. That holds a quarter of the
/// bytes, and costs little where the points would not stay in the cache and many tiles share the
/// work.
bool transforms_late(const Geometry& shape, int64_t tile, const Target& target) {
  return tile == 4 && tiles_of(shape, tile) >= cost::least_tiles_for_late_weights &&
         bytes_of_points(shape, tile) > target.cache_bytes;
}

class WinogradLayer final : public StripLayer {
 public:
  WinogradLayer(const LayerSpec& spec, int64_t tile, double cycles, const Target& target)
      : gemm_(target.kernels<GemmKernels>()),
        transforms_(transforms_for(tile, target)),
        is_late_(transforms_late(spec.product.geometry, tile, target)),
        weights_(is_late_ ? winograd_taps(spec.product, target)
                          : winograd_points(spec.product, transforms_, target)),
        output_(spec),
        tile_(tile),
        tiles_across_(ceil_div(spec.product.geometry.x.output, tile)) {
    const Geometry& shape = spec.product.geometry;
    // Light weights stay in the cache, so the tiles should too. Heavy ones are read for each batch
    // of tiles, which must be large enough to pay for that.
    const int64_t weight_bytes = bytes_of_points(shape, tile);
    const int64_t tile_bytes =
        points_of(tile) * (shape.input_channels + panel_columns()) * float_bytes;
    const int64_t least_tiles = weight_bytes > cost::light_weights.of(target.cache_bytes)
                                    ? cost::least_heavy_batch_tiles
                                    : cost::least_batch_tiles;
    const int64_t most_tiles =
        std::max(least_tiles, cost::tile_batch.of(target.cache_bytes) / tile_bytes);
    facts_ = {.geometry = shape,
              .input = {},
              .output = {},
              .line_granule = tile,
              .channel_granule = panel_columns(),
              .best_lines = std::max<int64_t>(1, most_tiles / tiles_across_) * tile,
              .weight_bytes = weight_bytes,
              .cycles = cycles,
              .input_cycles = transform_cycles(shape, tile, shape.input_channels, gemm_.lanes)};
    batch_tiles_ = ceil_div(tiles_across_, ceil_div(tiles_across_, most_tiles));
    batch_tiles_ = tiles_across_ > most_tiles ? batch_tiles_ : most_tiles;
  }

  bool has_weights() const { return weights_->panels != nullptr; }

  /// For the inputs' points, the products, a row of late weights, and a flag for each tile.
  int64_t scratch_bytes(int64_t lines) const override {
    const int64_t tiles = std::min(batch_tiles_, ceil_div(lines, tile_) * tiles_across_);
    const int64_t per_point =
        plane_of(tiles, facts_.geometry.input_channels) + plane_of(tiles, panel_columns());
    return (points_of(tile_) * per_point + weight_row_size()) * float_bytes + tiles;
  }

  void compute(const Strip& strip) const override {
    const int64_t tiles = ceil_div(strip.lines.size(), tile_) * tiles_across_;
    for (int64_t first = 0; first < tiles; first += batch_tiles_) {
      compute_tiles(strip, {first, std::min(tiles, first + batch_tiles_)});
    }
    output_.epilogue().apply(strip.output, strip.call);
  }

 private:
  /// A tile's first output pixel, within its strip.
  struct Corner {
    int64_t top;
    int64_t left;
  };

  int64_t panel_columns() const { return weights_->layout.panel_columns(); }

  /// An odd number of cache lines, so that a tile's points do not all fall into one cache set.
  static int64_t plane_of(int64_t tiles, int64_t channels) {
    constexpr int64_t floats_per_line = cache_line_bytes / float_bytes;
    return round_up(tiles * channels, 2 * floats_per_line) + floats_per_line;
  }

  int64_t weight_plane() const { return plane_of(facts_.geometry.input_channels, panel_columns()); }

  int64_t weight_row_size() const { return is_late_ ? (tile_ + 2) * weight_plane() : 0; }

  WinogradKernels::Panel panel_at(int64_t column) const {
    const auto* packed = static_cast<const std::byte*>(weights_->panels.get());
    return {.planes = reinterpret_cast<const float*>(packed + weights_->layout.offset_of(column)),
            .input_channels = facts_.geometry.input_channels,
            .columns = weights_->layout.width_at(column),
            .holds_taps = is_late_};
  }

  /// The weights of one point. Points are asked for in order, and `row` holds the latest few.
  GemmPanels weights_of(Range panel, int64_t point, float* row) const {
    const auto* packed = static_cast<const std::byte*>(weights_->panels.get());
    GemmPanels weights = weights_->layout.view(packed, panel);
    const int64_t plane = facts_.geometry.input_channels * round_up(panel.size(), gemm_.lanes);
    if (!is_late_) {
      weights.data += point * plane * float_bytes;
      weights.next = weights.data + plane * float_bytes;
      return weights;
    }
    const int64_t side = tile_ + 2;
    if (point % side == 0) {
      transforms_.weights(reinterpret_cast<const float*>(weights.data), plane, point / side, row,
                          weight_plane());
    }
    weights.data = reinterpret_cast<const std::byte*>(row + point % side * weight_plane());
    // The next panel's nine taps are fetched over the 36 points of this one.
    const bool fetches = weights.next != nullptr && point % 4 == 0;
    weights.next = fetches ? weights.next + point / 4 * plane * float_bytes : nullptr;
    return weights;
  }

  void compute_tiles(const Strip& strip, Range tiles) const {
    const int64_t depth = facts_.geometry.input_channels;
    const int64_t input_plane = plane_of(tiles.size(), depth);
    const int64_t product_plane = plane_of(tiles.size(), panel_columns());
    auto* inputs = reinterpret_cast<float*>(strip.scratch);
    float* products = inputs + points_of(tile_) * input_plane;
    float* weight_row = products + points_of(tile_) * product_plane;
    auto* is_transformed = reinterpret_cast<bool*>(weight_row + weight_row_size());
    for (int64_t i = 0; i < tiles.size(); ++i) {
      is_transformed[i] =
          transforms_.input(window_of(strip, tiles.begin + i), inputs + i * depth, input_plane);
    }

    const Range channels = strip.output.columns;
    for (int64_t column = channels.begin; column < channels.end; column += panel_columns()) {
      const Range panel{column, std::min(channels.end, column + panel_columns())};
      for (int64_t point = 0; point < points_of(tile_); ++point) {
        gemm_[Dot::floats]({float_rows(inputs + point * input_plane, tiles.size(), depth, depth),
                            weights_of(panel, point, weight_row),
                            float_output(products + point * product_plane, panel_columns())});
      }
      for (int64_t i = 0; i < tiles.size(); ++i) {
        const Corner corner = corner_of(tiles.begin + i);
        const WinogradKernels::Extent extent = extent_of(strip, corner, panel);
        const TileEpilogue epilogue = epilogue_of(strip, corner, panel);
        if (is_transformed[i]) {
          transforms_.output(products + i * panel_columns(), product_plane, extent, epilogue);
        } else {
          transforms_.direct(inputs + i * depth, input_plane, panel_at(column), extent, epilogue);
        }
      }
    }
  }

  Corner corner_of(int64_t tile) const {
    return {tile / tiles_across_ * tile_, tile % tiles_across_ * tile_};
  }

  WinogradKernels::Extent extent_of(const Strip& strip, Corner corner, Range columns) const {
    const int64_t width = facts_.geometry.x.output;
    return {static_cast<int>(std::min(tile_, strip.lines.size() - corner.top)),
            static_cast<int>(std::min(tile_, width - corner.left)), width, columns.size()};
  }

  WinogradKernels::Window window_of(const Strip& strip, int64_t tile) const {
    const Geometry& shape = facts_.geometry;
    const Corner corner = corner_of(tile);
    const WinogradKernels::Extent extent = extent_of(strip, corner, {});
    const int64_t top = strip.lines.begin + corner.top - shape.y.pad;
    const int64_t left = corner.left - shape.x.pad;
    const auto within = [&](int64_t position) {
      return static_cast<int>(std::clamp<int64_t>(position, 0, tile_ + 2));
    };
    const int64_t line_stride = shape.x.input * shape.input_channels;
    const auto* image = reinterpret_cast<const float*>(strip.input.data);
    return {.corner = image + top * line_stride + left * shape.input_channels,
            .line_stride = line_stride,
            .channels = shape.input_channels,
            .first_row = within(-top),
            .end_row = within(shape.y.input - top),
            .first_column = within(-left),
            .end_column = within(shape.x.input - left),
            .output_rows = extent.rows,
            .output_columns = extent.columns};
  }

  TileEpilogue epilogue_of(const Strip& strip, Corner corner, Range panel) const {
    const int64_t pixel = corner.top * facts_.geometry.x.output + corner.left;
    ResultBlock block = strip.output;
    block.data += pixel * block.stride + (panel.begin - block.columns.begin) * float_bytes;
    block.rows.begin += pixel;
    block.columns = panel;
    TileEpilogue epilogue;
    output_.prepare(epilogue, block, strip.call);
    epilogue.bias = &weights_->bias[panel.begin];
    return epilogue;
  }

  const GemmKernels& gemm_;
  const WinogradKernels::Transforms& transforms_;
  bool is_late_;
  std::shared_ptr<const WinogradWeights> weights_;
  LayerOutput output_;
  int64_t tile_;
  int64_t tiles_across_;
  int64_t batch_tiles_ = 0;
};

/// The cycles of one image, where a tile of 1 stands for plain GEMM. Weights are taken to come from
/// memory, which prefetching overlaps with the arithmetic only in part.
///
/// The transforms would magnify the rounding of 16-bit floats, so only plain GEMM gains from those.
double estimate_cycles(const Geometry& shape, int64_t tile, const Target& target) {
  const int lanes = target.kernels<GemmKernels>().lanes;
  const bool in_bfloats = tile == 1 && target.precision == Precision::bf16;
  const bool in_halves =
      tile == 1 && target.precision == Precision::fp16 && shape.input_channels % 2 == 0;
  const double speedup = in_bfloats ? cost::bfloat_speedup : (in_halves ? cost::half_speedup : 1);
  const auto points = static_cast<double>(tile == 1 ? 9 : points_of(tile));
  const auto tiles = static_cast<double>(tiles_of(shape, tile));
  const auto depth = static_cast<double>(shape.input_channels);
  const auto vectors = static_cast<double>(ceil_div(shape.output_channels, lanes));
  const double rate = cost::multiply_adds_per_cycle * speedup;
  const double weight_bytes = in_bfloats || in_halves ? 2 : float_bytes;
  const double arithmetic = tiles * points * depth * vectors / rate;
  const double fetching =
      points * depth * vectors * lanes * weight_bytes / cost::memory_bytes_per_cycle;
  const int64_t channels = tile == 1 ? 0 : shape.input_channels + shape.output_channels;
  return std::max(arithmetic, fetching) + std::min(arithmetic, fetching) * cost::unhidden_part +
         transform_cycles(shape, tile, channels, lanes);
}

}  // namespace

LayerPtr make_winograd_layer(const LayerSpec& spec, const Target& target) {
  const Geometry& shape = spec.product.geometry;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (spec.product.is_integer() || shape.groups != 1 || !is_plain(shape.y) || !is_plain(shape.x) ||
      shape.input_channels > most_winograd_channels) {
    return nullptr;
  }
  int64_t best_tile = 1;
  double best_cycles = estimate_cycles(shape, 1, target);
  if (const std::optional<double> thin = thin_cycles(shape, target)) {
    best_cycles = *thin * static_cast<double>(shape.output_pixels());
  }
  for (const int64_t tile : {2, 4}) {
    if (const double cycles = estimate_cycles(shape, tile, target);
        cycles < cost::clear_win * best_cycles) {
      best_tile = tile;
      best_cycles = cycles;
    }
  }
  if (best_tile == 1) {
    return nullptr;
  }
  auto layer = std::make_unique<WinogradLayer>(spec, best_tile, best_cycles, target);
  return layer->has_weights() ? std::move(layer) : nullptr;
}

}  // namespace ulna::cpu

#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/winograd_weights.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

constexpr int64_t points_of(int64_t tile) { return (tile + 2) * (tile + 2); }

int64_t tiles_of(const Geometry& shape, int64_t tile) {
  return ceil_div(shape.y.output, tile) * ceil_div(shape.x.output, tile);
}

double transform_cycles(const Geometry& shape, int64_t tile, int64_t channels, int lanes) {
  constexpr double cycles_per_vector = 5;
  const int64_t points = tiles_of(shape, tile) * points_of(tile);
  return cycles_per_vector * static_cast<double>(points * ceil_div(channels, lanes));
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
  constexpr int64_t many_tiles = 48;
  return tile == 4 && tiles_of(shape, tile) >= many_tiles &&
         bytes_of_points(shape, tile) > target.cache_bytes;
}

/// A 3 x 3 convolution with 2.25 or 4 times fewer multiplications, for 1.8 or 4 times the weights.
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
    const int64_t least_tiles = weight_bytes > target.cache_bytes / 2 ? 64 : 24;
    const int64_t most_tiles = std::max(least_tiles, target.cache_bytes / 3 / tile_bytes);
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

  int64_t scratch_bytes(int64_t lines) const override {
    const int64_t tiles = std::min(batch_tiles_, ceil_div(lines, tile_) * tiles_across_);
    const int64_t per_point =
        plane_of(tiles, facts_.geometry.input_channels) + plane_of(tiles, panel_columns());
    const int64_t weight_row = is_late_ ? (tile_ + 2) * weight_plane() : 0;
    return (points_of(tile_) * per_point + weight_row) * float_bytes;
  }

  void compute(const Strip& strip) const override {
    const int64_t tiles = ceil_div(strip.lines.size(), tile_) * tiles_across_;
    for (int64_t first = 0; first < tiles; first += batch_tiles_) {
      compute_tiles(strip, {first, std::min(tiles, first + batch_tiles_)});
    }
    output_.epilogue().apply(strip.output, strip.call);
  }

 private:
  int64_t panel_columns() const { return weights_->layout.panel_columns(); }

  /// An odd number of cache lines, so that a tile's points do not all fall into one cache set.
  static int64_t plane_of(int64_t tiles, int64_t channels) {
    return round_up(tiles * channels, 32) + 16;
  }

  int64_t weight_plane() const { return plane_of(facts_.geometry.input_channels, panel_columns()); }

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
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      transforms_.input(window_of(strip, tile), inputs + (tile - tiles.begin) * depth, input_plane);
    }

    const Range channels = strip.output.columns;
    for (int64_t column = channels.begin; column < channels.end; column += panel_columns()) {
      const Range panel{column, std::min(channels.end, column + panel_columns())};
      for (int64_t point = 0; point < points_of(tile_); ++point) {
        gemm_[Dot::floats]({float_rows(inputs + point * input_plane, tiles.size(), depth, depth),
                            weights_of(panel, point, weight_row),
                            float_output(products + point * product_plane, panel_columns())});
      }
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        finish_tile(strip, tile, panel, products + (tile - tiles.begin) * panel_columns(),
                    product_plane);
      }
    }
  }

  WinogradKernels::Window window_of(const Strip& strip, int64_t tile) const {
    const Geometry& shape = facts_.geometry;
    const int64_t top = strip.lines.begin + tile / tiles_across_ * tile_ - shape.y.pad;
    const int64_t left = tile % tiles_across_ * tile_ - shape.x.pad;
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
            .end_column = within(shape.x.input - left)};
  }

  void finish_tile(const Strip& strip, int64_t tile, Range panel, const float* products,
                   int64_t plane) const {
    const int64_t width = facts_.geometry.x.output;
    const int64_t top = tile / tiles_across_ * tile_;
    const int64_t left = tile % tiles_across_ * tile_;
    ResultBlock corner = strip.output;
    corner.data +=
        (top * width + left) * corner.stride + (panel.begin - corner.columns.begin) * float_bytes;
    corner.rows.begin += top * width + left;
    corner.columns = panel;
    TileEpilogue tile_epilogue = output_.tile_epilogue(corner, strip.call);
    tile_epilogue.bias = &weights_->bias[panel.begin];
    const WinogradKernels::Extent extent{
        static_cast<int>(std::min(tile_, strip.lines.size() - top)),
        static_cast<int>(std::min(tile_, width - left)), width, panel.size()};
    transforms_.output(products, plane, extent, tile_epilogue);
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
double estimate_cycles(const Geometry& shape, int64_t tile, int lanes) {
  constexpr double bytes_per_cycle = 4;
  const auto points = static_cast<double>(tile == 1 ? 9 : points_of(tile));
  const auto tiles = static_cast<double>(tiles_of(shape, tile));
  const auto depth = static_cast<double>(shape.input_channels);
  const auto vectors = static_cast<double>(ceil_div(shape.output_channels, lanes));
  const double arithmetic = tiles * points * depth * vectors / 2;
  const double fetching = points * depth * vectors * lanes * float_bytes / bytes_per_cycle;
  const int64_t channels = tile == 1 ? 0 : shape.input_channels + shape.output_channels;
  return std::max(arithmetic, fetching) + std::min(arithmetic, fetching) / 4 +
         transform_cycles(shape, tile, channels, lanes);
}

}  // namespace

LayerPtr make_winograd_layer(const LayerSpec& spec, const Target& target) {
  const Geometry& shape = spec.product.geometry;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.window == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (spec.product.is_integer() || shape.groups != 1 || !is_plain(shape.y) || !is_plain(shape.x)) {
    return nullptr;
  }
  // More weights cost memory and load time too, so they must win clearly.
  constexpr double clear_win = 0.85;
  const int lanes = target.kernels<GemmKernels>().lanes;
  int64_t best_tile = 1;
  double best_cycles = estimate_cycles(shape, 1, lanes);
  for (const int64_t tile : {2, 4}) {
    if (const double cycles = estimate_cycles(shape, tile, lanes);
        cycles < clear_win * best_cycles) {
      best_tile = tile;
      best_cycles = cycles;
    }
  }
  return best_tile == 1 ? nullptr
                        : std::make_unique<WinogradLayer>(spec, best_tile, best_cycles, target);
}

}  // namespace ulna::cpu

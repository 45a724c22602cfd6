// Winograd's F(4 x 4, 3 x 3), after Lavin and Gray, "Fast Algorithms for Convolutional Neural
// Networks" (2015). A tile of 4 x 4 results takes 36 multiplications for each pair of channels, not
// 144. It is three launches:
//
//   winograd_input.cl    each tile's 6 x 6 pixels become 36 points
//   a GEMM               for each point: [tiles, channels] * [channels, columns]
//   winograd_output.cl   each tile's 36 sums become its results, and go through the epilogue
//
// The points are 2.25 times the pixels and pass through memory, so it pays only with many channels.
// They also mix pixels that share no window. So a result is computed directly if it is not finite,
// or if it is faint: if its window has so little of the tile's energy that an outlier's rounding
// would show in it. The points and that rule are those of the cpu backend.

#include "backends/opencl/layers/winograd.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

constexpr int64_t tile_side = 4;
constexpr int64_t point_count = 36;

/// With fewer on either side, moving the points takes longer than all the multiplications did.
constexpr int64_t least_winograd_channels = 32;
/// More would make the arena a burden.
constexpr int64_t most_points = int64_t{1} << 28;

struct WinogradProblem {
  /// The convolution, as it is done directly.
  Gemm direct;
  Constant weights;
  /// The GEMM in the middle.
  Gemm product;
  /// What both transforms take.
  Parameters image;
  JobBuilder* builder;
};

/// They are made only when a variant wants them, since they are four times the weights.
Operand weight_points(const WinogradProblem& problem) {
  const Target& target = problem.builder->target();
  const int64_t count = problem.product.w_batch;
  const auto transform = [&] {
    Buffer points = target.device.allocate(point_count * count * sizeof(float));
    const int group_size = target.traits.usual_group_size();
    Launch launch("winograd_weights", {"winograd_weights"}, ceil_div(count, group_size),
                  group_size);
    launch.reads("w", problem.direct.w)
        .writes("y", {DataType::float32, -1, std::make_shared<Buffer>(points)})
        .size("count", count);
    run_once(launch, target);
    return points;
  };
  const Hash key = Hash().add("opencl winograd").add(problem.weights.key());
  return {DataType::float32, -1, target.weights.get<Buffer>(key, problem.weights, transform)};
}

Launches winograd_launches(const WinogradProblem& problem, const Epilogue& epilogue) {
  JobBuilder& builder = *problem.builder;
  Gemm gemm = problem.product;
  gemm.x = builder.scratch(DataType::float32, point_count * gemm.x_batch);
  gemm.w = weight_points(problem);
  const int64_t sum_count = gemm.rows * gemm.columns;
  const Operand sums = builder.scratch(DataType::float32, point_count * sum_count);
  const Operand faint = builder.scratch(DataType::uint8, gemm.rows * tile_side * tile_side);

  const int group_size = builder.traits().usual_group_size();
  const auto parts = std::min<int64_t>(std::bit_ceil<uint64_t>(gemm.depth / 4), group_size);
  Launch input("winograd_input", {"winograd_input"}, ceil_div(gemm.rows, group_size / parts),
               group_size);
  input.append(problem.image)
      .writes("points", gemm.x)
      .writes("faint", faint)
      .size("tiles", gemm.rows)
      .divisor("parts", parts);

  Launch output =
      launch_over(sum_count, "winograd_output", {"winograd_output"}, epilogue, builder.traits());
  output.append(problem.image)
      .reads("sums", sums)
      .reads("faint", faint)
      .reads("w", problem.direct.w)
      .size("w_stride", gemm.w_stride())
      .divisor("columns", gemm.columns);

  Launches launches = launches_of_floats(gemm, sums, builder);
  launches.insert(launches.begin(), std::move(input));
  launches.push_back(std::move(output));
  return launches;
}

/// Fitted to an H100. Elsewhere it is left to the tuner, since a device that has less bandwidth for
/// its arithmetic may lose by it.
double winograd_microseconds(const WinogradProblem& problem, const Traits& traits) {
  // With a margin for its three programs, and for weights that no longer fit in the cache.
  constexpr double transforms_start = 14;
  constexpr double floats_per_microsecond = 6.5e5;
  if (!traits.is_hopper) {
    return HUGE_VAL;
  }
  const Gemm& gemm = problem.product;
  const double plane =
      static_cast<double>(gemm.rows * (gemm.depth + gemm.columns)) / floats_per_microsecond;
  const double multiplying = estimate(schemes_for(gemm, false, false, traits)[0], gemm, traits);
  return transforms_start + plane * (tile_side * tile_side + point_count) +
         std::max(multiplying, plane * point_count);
}

}  // namespace

std::optional<Rival> winograd_for(const Node& node, const Gemm& direct, JobBuilder& builder) {
  const auto* conv = node.op.as<op::Conv>();
  const Dims ones{1, 1};
  if (conv == nullptr || conv->groups != 1 || conv->window.size != Dims{3, 3} ||
      conv->window.strides != ones || conv->window.dilations != ones || !node.input(1).constant() ||
      direct.w.storage != DataType::float32 || !builder.traits().has_fast_local ||
      direct.columns % 4 != 0 || direct.run > longest_plain_product ||
      std::min(direct.run, direct.columns) < least_winograd_channels) {
    return std::nullopt;
  }
  const Shape& x = node.input(0).shape();
  const Shape& y = node.output().shape();
  const Dims tiles{y[0], ceil_div(y[1], tile_side), ceil_div(y[2], tile_side)};
  Gemm product{point_count, tiles.count(), direct.columns, direct.run, direct.run, direct.sum};
  product.x_batch = product.rows * product.depth;
  product.w_batch = product.depth * product.w_stride();
  product.reads_matrix(product.depth);
  if (point_count * std::max({product.x_batch, product.w_batch, product.rows * product.columns}) >
      most_points) {
    return std::nullopt;
  }

  WinogradProblem problem{direct, node.input(1).constant(), product, {}, &builder};
  problem.image.reads("x", direct.x)
      .size("height", x[1])
      .size("width", x[2])
      .size("channels", direct.run)
      .size("new_height", y[1])
      .size("new_width", y[2])
      .size("pad_y", conv->window.pad_before[0])
      .size("pad_x", conv->window.pad_before[1])
      .divisor("tiles_y", tiles[1])
      .divisor("tiles_x", tiles[2]);
  const auto launches = [problem](const Epilogue& end) { return winograd_launches(problem, end); };
  return Rival{{"Winograd", launches}, winograd_microseconds(problem, builder.traits())};
}

}  // namespace ulna::opencl

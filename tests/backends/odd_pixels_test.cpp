#include <algorithm>
#include <cmath>

#include "backends/harness.hpp"
#include "builder/builder.hpp"
#include "ops/conv.hpp"
#include "ops/pool.hpp"
#include "ops/roi_align.hpp"

namespace ulna::test {
namespace {

/// A square of pixels that hold one value, in all channels or in one.
struct Patch {
  float value;
  int64_t top;
  int64_t left;
  int64_t side;
  bool fills_all_channels;

  bool is_within(int64_t margin, int64_t y, int64_t x) const {
    return y >= top - margin && y < top + side + margin && x >= left - margin &&
           x < left + side + margin;
  }

  Tensor image(const TensorType& type, Random& random) const {
    Tensor tensor = random.tensor(type);
    const int64_t width = type.shape[2];
    const int64_t channels = type.shape[3];
    for (int64_t pixel = 0; pixel < type.shape[1] * width; ++pixel) {
      if (is_within(0, pixel / width, pixel % width)) {
        std::fill_n(&tensor.values<float>()[pixel * channels], fills_all_channels ? channels : 1,
                    value);
      }
    }
    return tensor;
  }

  /// Zeroes the pixels of y whose 3 x 3 window meets the patch, so that they drown no error.
  Value elsewhere(Value y) const {
    std::vector<int64_t> is_clear;
    is_clear.reserve(y.dim(1) * y.dim(2));
    for (int64_t pixel = 0; pixel < y.dim(1) * y.dim(2); ++pixel) {
      is_clear.push_back(is_within(1, pixel / y.dim(2), pixel % y.dim(2)) ? 0 : 1);
    }
    const Value mask =
        integer_constant(y.graph(), {DataType::boolean, {y.dim(1), y.dim(2), 1}}, is_clear);
    return select(mask, y, scalar_like(y, 0));
  }
};

op::Window padded_3x3() {
  op::Window window = op::Window::of_size({3, 3});
  window.pad_before = {1, 1};
  window.pad_after = {1, 1};
  return window;
}

Value convolve_3x3(Value x, const Tensor& weights, Random& random) {
  const Constant bias(random.tensor({DataType::float32, {weights.shape()[0]}}));
  return ulna::apply(op::Conv{padded_3x3(), x.dim(3) / weights.shape()[3]},
                     {x, x.graph().add_constant(Constant(weights)), x.graph().add_constant(bias)});
}

Tensor small_kernels(Random& random, int64_t outputs, int64_t inputs) {
  return random.tensor({DataType::float32, {outputs, 3, 3, inputs}}, -0.02, 0.02);
}

testing::AssertionResult keeps_to_windows(const Patch& patch, const Shape& shape, int64_t outputs,
                                          int64_t groups = 1) {
  const auto build = [&](Graph& graph, Random& random) {
    const Value x = graph.add_input({DataType::float32, shape});
    const Value y = convolve_3x3(x, small_kernels(random, outputs, shape[3] / groups), random);
    graph.outputs = {y, patch.elsewhere(y)};
  };
  const auto input = [&](const TensorType& type, Random& random) {
    return patch.image(type, random);
  };
  return cpu_agrees(0, build, input) << " with " << patch.value;
}

TEST(CpuOddPixels, StayInTheirWindows) {
  Random random(0);
  for (const float value : {NAN, INFINITY, -3.4e38F, 1e6F, 65535.0F, -9999.0F, 300.0F}) {
    // The smaller image suits F(2, 3), and the larger F(4, 3).
    for (const int64_t side : {10, 23}) {
      for (const bool fills_all_channels : {false, true}) {
        const Patch patch{value, random.integer(0, side - 1), random.integer(0, side - 1),
                          random.pick({1, 1, 7}), fills_all_channels};
        EXPECT_TRUE(keeps_to_windows(patch, {1, side, side, 45}, 70));
      }
    }
  }
}

TEST(CpuOddPixels, StayInTheirWindowsWithWeightsThatOutgrowTheCache) {
  EXPECT_TRUE(keeps_to_windows({1e6F, 9, 10, 1, false}, {1, 28, 28, 120}, 130));
}

TEST(CpuOddPixels, StayInTheirGroups) {
  for (const int64_t groups : {24, 12, 6, 2}) {
    EXPECT_TRUE(keeps_to_windows({NAN, 3, 4, 1, false}, {1, 9, 9, 24}, 24, groups));
  }
}

TEST(CpuOddPixels, DoNotPassAWeightOfZero) {
  const Patch patch{-3.4e38F, 9, 10, 1, false};
  const auto build = [&](Graph& graph, Random& random) {
    Tensor weights = small_kernels(random, 32, 32);
    for (int64_t output = 0; output < 32; ++output) {
      weights.values<float>()[(output * 9 + 4) * 32] = 0;
    }
    const Value y =
        convolve_3x3(graph.add_input({DataType::float32, {1, 24, 24, 32}}), weights, random);
    graph.outputs = {slice(slice(y, 1, patch.top, 1), 2, patch.left, 1)};
  };
  EXPECT_TRUE(cpu_agrees(
      0, build, [&](const TensorType& type, Random& random) { return patch.image(type, random); }));
}

TEST(CpuOddPixels, PassFusedClampsAndPools) {
  for (const float value : {NAN, -INFINITY}) {
    const Patch patch{value, 5, 6, 1, false};
    const auto build = [&](Graph& graph, Random& random) {
      const Value thin = graph.add_input({DataType::float32, {1, 12, 12, 3}});
      const Value wide = graph.add_input({DataType::float32, {1, 24, 24, 32}});
      const Value first = relu(convolve_3x3(thin, small_kernels(random, 20, 3), random));
      graph.outputs = {
          ulna::apply(op::Pool{op::PoolKind::max, padded_3x3()}, {first}),
          clamp(convolve_3x3(wide, small_kernels(random, 32, 32), random) + wide, 0, 6)};
    };
    EXPECT_TRUE(cpu_agrees(0, build, [&](const TensorType& type, Random& random) {
      return patch.image(type, random);
    }));
  }
}

TEST(CpuOddPixels, AreNotReadForSamplesOutsideTheImage) {
  const Patch corner{NAN, 0, 0, 1, true};
  const auto build = [](Graph& graph, Random&) {
    const Constant region(tensor_of({DataType::float32, {1, 4}}, {-6, -6, 12, 12}));
    graph.outputs = {
        ulna::apply(op::RoiAlign{4, 4, 2},
                    {graph.add_input({DataType::float32, {1, 8, 8, 3}}), graph.add_constant(region),
                     full(graph, {DataType::int64, {1}}, 0)})};
  };
  EXPECT_TRUE(cpu_agrees(0, build, [&](const TensorType& type, Random& random) {
    return corner.image(type, random);
  }));
}

TEST(CpuOddWeights, AnInfiniteOneGivesInfinities) {
  EXPECT_TRUE(cpu_agrees(0, [](Graph& graph, Random& random) {
    Tensor weights = small_kernels(random, 32, 32);
    weights.values<float>()[4 * 32] = INFINITY;
    graph.outputs = {
        convolve_3x3(graph.add_input({DataType::float32, {1, 24, 24, 32}}), weights, random)};
  }));
}

}  // namespace
}  // namespace ulna::test

#include <cmath>
#include <limits>

#include "base/elements.hpp"
#include "builder/builder.hpp"
#include "opencl/harness.hpp"
#include "ops/attention.hpp"
#include "ops/conv.hpp"
#include "ops/gather.hpp"
#include "ops/normalize.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"

// Long sums, values that must not spread, and those that halves do not hold.

namespace ulna::test {
namespace {

/// For a desktop GPU and then for a phone's.
const KernelCheck long_sums{.quick = 2, .all = 6, .in_halves = false};

/// Equal terms are the hardest, since their roundings do not cancel.
Value tenths(Graph& graph, const Shape& shape) {
  return clamp(graph.add_input({DataType::float32, shape}), 0.1F, 0.1F);
}

Value filled_with(Graph& graph, const Shape& shape, double value) {
  return full(graph, {DataType::float32, shape}, value);
}

TEST(OpenclLongSums, Reductions) {
  check_kernels(long_sums, [](Graph& graph, Random& random) {
    const Value x = tenths(graph, {600'000, random.pick({1, 4})});
    return reduce(random.pick({op::ReduceKind::sum, op::ReduceKind::mean}), x, {0}, true);
  });
}

TEST(OpenclLongSums, ScansAndScatters) {
  check_kernels({.quick = 1, .all = 4, .in_halves = false}, [](Graph& graph, Random&) {
    constexpr int64_t terms = 100'000;
    const Value x = tenths(graph, {terms});
    const Value running = ulna::apply(op::Scan{op::ReduceKind::sum, 0}, {x});
    const Value total =
        ulna::apply(op::Scatter{op::ScatterKind::add},
                    {tenths(graph, {1}), full(graph, {DataType::int32, {terms, 1}}, 0), x});
    return running + total;
  });
}

TEST(OpenclLongSums, AnInfinityStaysOne) {
  const KernelCheck check{.quick = 1, .all = 4, .in_halves = false, .rare = {HUGE_VAL}};
  check_kernels(check, [](Graph& graph, Random&) {
    return reduce(op::ReduceKind::sum, graph.add_input({DataType::float32, {200'000}}), {0}, true);
  });
}

TEST(OpenclLongSums, SoftmaxesAndNormalizations) {
  check_kernels(long_sums, [](Graph& graph, Random&) {
    const Value x = clamp(graph.add_input({DataType::float32, {1, 400'001}}), 0.9F, 1);
    const Value softmax = ulna::apply(op::Softmax{1, false}, {x});
    return concat({softmax * 4e5, ulna::apply(op::Normalize{.axis = 1, .epsilon = 1e-5}, {x})}, 0);
  });
}

TEST(OpenclLongSums, PoolsResizesAndDepthwiseWindows) {
  constexpr int64_t taps = 50'000;
  check_kernels(long_sums, [](Graph& graph, Random&) {
    const Value x = tenths(graph, {1, taps + 1, 2});
    const op::Window window = op::Window::of_size({taps});
    const Value indices = full(graph, {DataType::int32, {2, taps}}, 0);
    return concat(
        {ulna::apply(op::Pool{op::PoolKind::average, window}, {x}),
         ulna::apply(op::Resize{1}, {x, indices, filled_with(graph, {2, taps}, 1.0 / taps)}),
         ulna::apply(op::Conv{window, 2}, {x, filled_with(graph, {2, taps, 1}, 1.0 / taps)})},
        0);
  });
}

TEST(OpenclLongSums, Products) {
  constexpr int64_t depth = 1'000'000;
  const auto product = [](Graph& graph, Random&) {
    return matmul(tenths(graph, {2, depth}), filled_with(graph, {depth, 1}, 1));
  };
  check_kernels(long_sums, product);
  if (has_tensor_cores()) {
    check_kernels({.all = 4, .for_phone = false, .in_halves = true}, product);
  }
}

TEST(OpenclKernels, AFarMeanIsTakenOffExactly) {
  check_kernels({.all = 8, .every_variant = true, .in_halves = false},
                [](Graph& graph, Random& random) {
                  const Value x = graph.add_input(
                      {DataType::float32, {5, random.pick({71, 384, 5000}), random.pick({1, 3})}});
                  return ulna::apply(op::Normalize{.axis = 1, .epsilon = 1e-5}, {x + 1e5});
                });
}

/// Positive weights, but for a few infinite ones at the window's first tap.
Value weights_with_infinities(Graph& graph, Random& random, const Shape& shape, bool is_constant) {
  Tensor weights = random.tensor({DataType::float32, shape}, 0.1, 1);
  for (int64_t filter = 0; filter < shape[0]; filter += 3) {
    set_real(weights, filter * weights.shape().count() / shape[0], HUGE_VAL);
  }
  const Value fixed = graph.add_constant(Constant(weights));
  return is_constant ? fixed : fixed * tenths(graph, {1});
}

TEST(OpenclKernels, AnInfiniteWeightDoesNotMeetThePadding) {
  int64_t round = 0;
  check_kernels({.quick = 3, .all = 24}, [&](Graph& graph, Random& random) {
    const int64_t form = round++ % 3;
    const int64_t groups = form == 2 ? 8 : 1;
    const Value x = clamp(graph.add_input({DataType::float32, {1, 5, 6, 8}}), 0.1F, 1);
    const Value w = weights_with_infinities(graph, random, {8, 3, 3, 8 / groups}, random.chance());
    op::Window window = op::Window::of_size({3, 3});
    if (form == 1) {
      window.strides = {2, 2};
      return ulna::apply(op::ConvTranspose{window, groups}, {x, w});
    }
    window.pad_to_same({5, 6});
    return ulna::apply(op::Conv{window, groups}, {x, w});
  });
}

TEST(OpenclKernels, ANanStaysOutOfPaddedChannelsAndOtherWindows) {
  check_kernels({.quick = 2, .all = 8, .rare = {NAN}}, [](Graph& graph, Random& random) {
    const int64_t channels = random.pick({1, 3});
    op::Window window = op::Window::of_size({3});
    window.pad_to_same({90});
    const Value w =
        graph.add_constant(Constant(random.tensor({DataType::float32, {6, 3, channels}})));
    return ulna::apply(op::Conv{window, 2},
                       {graph.add_input({DataType::float32, {2, 90, 2 * channels}}), w});
  });
}

TEST(OpenclKernels, RowsThatAreMaskedWholeStayFiniteInFp16) {
  int round = 0;
  check_kernels({.all = 6, .in_halves = true}, [&](Graph& graph, Random& random) {
    const Value scores = reshape(normalized_input(graph, random, 16, 8), {1, 2, 8, 8});
    const Value lowest = scalar_like(scores, std::numeric_limits<float>::lowest());
    const Value is_padding = graph.add_input({DataType::boolean, {8, 1}});
    const Value mask = select(is_padding, lowest, scalar_like(scores, 0));
    const int form = round++ % 3;
    if (form == 2) {
      return ulna::apply(op::Softmax{3}, {slice(scores + mask, 3, 0, 5)});
    }
    const Value x = graph.add_input({DataType::float32, {1, 2, 8, 4}});
    return ulna::apply(op::Attention{0.3F},
                       {x, x, x, form == 0 ? select(is_padding, lowest, scores) : scores + mask});
  });
}

TEST(OpenclKernels, ALargeFillAndASmallDivisorStayInFloatInFp16) {
  int round = 0;
  check_kernels({.all = 2, .in_halves = true}, [&](Graph& graph, Random& random) {
    const Value x = normalized_input(graph, random, 6, 8);
    if (round++ == 0) {
      const Value rectified = clamp(x, 0, INFINITY);
      return slice(rectified, 1, 0, 4) /
             (slice(rectified, 1, 0, 1) + slice(rectified, 1, 1, 1) + 1e-15);
    }
    const Value filled =
        select(graph.add_input({DataType::boolean, {6, 1}}), x, scalar_like(x, -1e9));
    return filled - reduce(op::ReduceKind::max, filled, {1}, true);
  });
}

}  // namespace
}  // namespace ulna::test

#include <algorithm>

#include "backends/harness.hpp"
#include "builder/builder.hpp"
#include "ops/conv.hpp"
#include "ops/gather.hpp"
#include "ops/matmul.hpp"
#include "ops/normalize.hpp"
#include "ops/pool.hpp"
#include "ops/roi_align.hpp"

// Equal terms are the hard case, since each is rounded the same way. With those, a plain float32
// sum of the lengths here is off by more than the tolerance.

namespace ulna::test {
namespace {

constexpr auto flat_tensor = [](const TensorType& type, Random&) {
  Tensor tensor(type.dtype, type.shape);
  std::ranges::fill(tensor.values<float>(), 0.7F);
  return tensor;
};

Value float_input(Graph& graph, const Shape& shape) {
  return graph.add_input({DataType::float32, shape});
}

/// Nearly equal, but different enough to show an element that is taken from the wrong place.
Value level_weights(Graph& graph, Random& random, const Shape& shape) {
  return graph.add_constant(Constant(random.tensor({DataType::float32, shape}, 0.1, 0.1001)));
}

testing::AssertionResult sums_flat_input(FunctionRef<Value(Graph&, Random&)> build) {
  return cpu_agrees(
      0, [&](Graph& graph, Random& random) { graph.outputs = {build(graph, random)}; }, flat_tensor,
      2e-5);
}

TEST(CpuLongSums, ReductionsOverAnAxisOfPrimeLength) {
  for (const int64_t inner : {1, 3}) {
    EXPECT_TRUE(sums_flat_input([&](Graph& graph, Random&) {
      const Value x = float_input(graph, {inner == 1 ? 1000003 : 200003, inner});
      return reduce(op::ReduceKind::mean, x, {0}, false);
    }));
  }
}

TEST(CpuLongSums, NormsAndSoftmax) {
  const auto two_levels = [](const TensorType& type, Random& random) {
    Tensor tensor = flat_tensor(type, random);
    std::ranges::fill(tensor.values<float>().first(type.shape.count() / 10), 0.9F);
    return tensor;
  };
  for (const Shape& shape : {Shape{500000, 1}, Shape{100000, 2}}) {
    const auto build = [&](Graph& graph, Random&) {
      const Value x = float_input(graph, shape);
      graph.outputs = {ulna::apply(op::Normalize{0, 1e-5F}, {x}), softmax(x, 0)};
    };
    EXPECT_TRUE(cpu_agrees(0, build, two_levels));
  }
}

TEST(CpuLongSums, NormsOfValuesFarFromZero) {
  for (const double mean : {30.0, -1e4, 1e6}) {
    const auto build = [](Graph& graph, Random&) {
      const Value x = float_input(graph, {1500, 19});
      graph.outputs = {ulna::apply(op::Normalize{0, 1e-5F}, {x}),
                       ulna::apply(op::Normalize{1, 1e-5F}, {x})};
    };
    EXPECT_TRUE(cpu_agrees(0, build, [&](const TensorType& type, Random& random) {
      return random.tensor(type, mean - 1, mean + 1);
    }));
  }
}

TEST(CpuLongSums, LargeWindows) {
  const op::Window window = op::Window::of_size({300, 300});
  const Shape image{1, 300, 301, 2};
  EXPECT_TRUE(sums_flat_input([&](Graph& graph, Random&) {
    return ulna::apply(op::Pool{op::PoolKind::average, window}, {float_input(graph, image)});
  }));
  for (const int64_t groups : {1, 2}) {
    EXPECT_TRUE(sums_flat_input([&](Graph& graph, Random& random) {
      return ulna::apply(
          op::Conv{window, groups},
          {float_input(graph, image), level_weights(graph, random, {2, 300, 300, 2 / groups})});
    }));
  }
  EXPECT_TRUE(sums_flat_input([&](Graph& graph, Random&) {
    const Constant region(tensor_of({DataType::float32, {1, 4}}, {0, 0, 299, 299}));
    return ulna::apply(op::RoiAlign{1, 1}, {float_input(graph, image), graph.add_constant(region),
                                            full(graph, {DataType::int64, {1}}, 0)});
  }));
}

TEST(CpuLongSums, ProductsOfGreatDepth) {
  constexpr int64_t depth = 200000;
  for (const int64_t rows : {1, 7}) {
    EXPECT_TRUE(sums_flat_input([&](Graph& graph, Random&) {
      return matmul(float_input(graph, {rows, depth}), float_input(graph, {depth, 2}));
    }));
    EXPECT_TRUE(sums_flat_input([&](Graph& graph, Random& random) {
      return matmul(float_input(graph, {rows, depth}), level_weights(graph, random, {depth, 1}));
    }));
  }
}

TEST(CpuLongSums, ALoneRowTimesFullPanels) {
  EXPECT_TRUE(sums_flat_input([](Graph& graph, Random&) {
    return matmul(float_input(graph, {1, 30000}), float_input(graph, {30000, 64}));
  }));
}

TEST(CpuLongSums, DeepProductsKeepTheirPlacesAndEpilogues) {
  const auto build = [](Graph& graph, Random& random) {
    const auto weights = [&](const Shape& shape) {
      return graph.add_constant(Constant(random.tensor({DataType::float32, shape})));
    };
    const Value product = ulna::apply(
        op::MatMul{},
        {float_input(graph, {27, 4200}), float_input(graph, {4200, 70}), weights({70})});
    const Value image =
        ulna::apply(op::Conv{op::Window::of_size({3, 2})},
                    {float_input(graph, {1, 4, 4, 701}), weights({70, 3, 2, 701}), weights({70})});
    op::Window long_window = op::Window::of_size({4500});
    long_window.pad_before = {5};
    const Value signal =
        ulna::apply(op::Conv{long_window, 3},
                    {float_input(graph, {1, 4510, 3}), weights({3, 4500, 1}), weights({3})});
    graph.outputs = {product, relu(image + float_input(graph, image.shape())), relu(signal)};
  };
  EXPECT_TRUE(cpu_agrees(0, build));
}

TEST(CpuLongSums, ScatteredSums) {
  constexpr int64_t updates = 100000;
  EXPECT_TRUE(sums_flat_input([](Graph& graph, Random& random) {
    const Constant rows(random.tensor({DataType::int32, {updates, 1}}, 1, 2));
    return ulna::apply(
        op::Scatter{op::ScatterKind::add},
        {float_input(graph, {4, 2}), graph.add_constant(rows), float_input(graph, {updates, 2})});
  }));
}

TEST(PlainLongSums, ScatteredAndRunningSumsAreExact) {
  constexpr int64_t count = 100000;
  Graph graph;
  const Value terms = float_input(graph, {count});
  const Value places = full(graph, {DataType::int32, {count, 1}}, 0);
  graph.outputs = {ulna::apply(op::Scatter{op::ScatterKind::add},
                               {full(graph, {DataType::float32, {1}}, 0), places, terms}),
                   slice(ulna::apply(op::Scan{op::ReduceKind::sum, 0}, {terms}), 0, count - 1, 1)};
  Random random(0);
  for (const Tensor& sum : evaluate(graph, {flat_tensor(terms.type(), random)})) {
    EXPECT_TRUE(agree(sum, tensor_of({DataType::float32, {1}}, {0.7 * count}), 1e-6));
  }
}

}  // namespace
}  // namespace ulna::test

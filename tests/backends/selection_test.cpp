#include <cmath>

#include "backends/harness.hpp"
#include "base/elements.hpp"
#include "builder/builder.hpp"
#include "ops/gather.hpp"
#include "ops/nonzero.hpp"
#include "ops/random.hpp"
#include "ops/reduce.hpp"
#include "ops/suppression.hpp"
#include "ops/unique.hpp"

namespace ulna::test {
namespace {

/// Few distinct values, so that there are ties, and among floats all the odd ones.
Tensor tied_values(const TensorType& type, Random& random) {
  if (!is_float(type.dtype)) {
    return random.chance() ? random.tensor(type) : random.tensor(type, 0, 1);
  }
  std::vector<double> values(type.shape.count());
  for (double& value : values) {
    value = random.chance(0.02) ? random.pick<double>({NAN, -NAN, INFINITY, -INFINITY, -0.0})
                                : static_cast<double>(random.integer(-6, 30)) / 2;
  }
  return tensor_of(type, values);
}

DataType any_number_type(Random& random) {
  using enum DataType;
  return random.pick({float32, float32, int8, uint8, int32, int64});
}

Shape long_middle(Random& random) {
  return {random.integer(1, 3), random.pick({1, 2, 17, 130, 700}), random.pick({1, 1, 3, 19})};
}

TEST(CpuTopK, KeepsTheOrderOfTiesAndNans) {
  const auto build = [](Graph& graph, Random& random) {
    const Value x = graph.add_input({any_number_type(random), long_middle(random)});
    const int64_t k = std::min<int64_t>(random.pick({1, 3, 16, 17, 60, 400, 700}), x.dim(1));
    graph.outputs = graph.add(op::TopK{1, k, random.chance()}, {x});
  };
  for (unsigned seed = 0; seed < 120; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, &tied_values, 0));
  }
}

TEST(CpuSuppression, ChoosesTheSameBoxes) {
  const auto build = [](Graph& graph, Random& random) {
    const int64_t count = random.pick({1, 9, 70, 400});
    const auto parameter = [&](double value) {
      return graph.add_constant(Constant(tensor_of({DataType::float32, {}}, {value})));
    };
    const op::NonMaxSuppression op{random.pick({1, 5, 40, 500}), random.chance()};
    graph.outputs = graph.add(op, {graph.add_input({DataType::float32, {2, count, 4}}),
                                   graph.add_input({DataType::float32, {2, 3, count}}),
                                   parameter(random.pick({0.0, 0.25, 0.5, 1.0})),
                                   random.chance() ? parameter(random.pick({0, 9, 99})) : Value(),
                                   random.chance() ? parameter(0) : Value()});
  };
  for (unsigned seed = 0; seed < 80; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, &tied_values, 0));
  }
}

TEST(CpuSuppression, ChoosesTheSameBoxesWhenClassesAreShiftedApart) {
  const auto build = [](Graph& graph, Random& random) {
    const int64_t count = random.pick({256, 300, 700});
    const op::NonMaxSuppression op{random.pick({256, 1000}), random.chance()};
    const Tensor limit = tensor_of({DataType::float32, {}}, {random.pick({0.0, 0.1, 0.5})});
    graph.outputs = graph.add(op, {graph.add_input({DataType::float32, {1, count, 4}}),
                                   graph.add_input({DataType::float32, {1, 2, count}}),
                                   graph.add_constant(Constant(limit))});
  };
  const auto shifted_boxes = [](const TensorType& type, Random& random) {
    Tensor tensor = tied_values(type, random);
    if (last(type.shape) == 4) {
      // With the smaller shifts, boxes overlap those of the next band.
      const int64_t shift = random.pick({1, 7, 20, -4096});
      const int64_t classes = random.pick({3, 80, 300});
      const double odd_share = random.pick({0.0, 0.0, 0.002});
      int64_t offset = 0;
      for (int i = 0; float& corner : tensor.values<float>()) {
        offset = i++ % 4 == 0 ? shift * random.integer(0, classes) : offset;
        corner = random.chance(odd_share) ? random.pick<float>({NAN, INFINITY})
                                          : static_cast<float>(offset + random.integer(0, 12));
      }
    }
    return tensor;
  };
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, shifted_boxes, 0));
  }
}

TEST(CpuNonZero, ListsCoordinatesInOrder) {
  const auto build = [](Graph& graph, Random& random) {
    const DataType dtype = random.chance() ? DataType::boolean : any_number_type(random);
    const Shape shape = subrange(long_middle(random), random.pick({0, 1, 2}), 3);
    const Value x = graph.add_input({dtype, shape});
    const Value few = less(graph.add_input({DataType::float32, shape}),
                           scalar_like(cast(x, DataType::float32), -2.6));
    const Values found = graph.add(op::NonZero{}, {random.chance() ? x : few});
    const Value counts = less(unsqueeze(iota(graph, DataType::int64, x.count()), {1}), found[1]);
    graph.outputs = {select(counts, found[0], scalar_like(found[0], 0)), found[1]};
  };
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, &tied_values));
  }
}

TEST(CpuUnique, FindsTheSameRows) {
  const auto build = [](Graph& graph, Random& random) {
    const DataType dtype = random.chance(0.1) ? DataType::boolean : any_number_type(random);
    const Shape shape{random.pick({1, 2, 17, 600}), random.pick({1, 1, 2, 8})};
    graph.outputs = graph.add(op::Unique{random.chance()}, {graph.add_input({dtype, shape})});
  };
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, &tied_values));
  }
}

TEST(CpuUnique, OrdersTheWholeRangeOfInt64) {
  const auto build = [](Graph& graph, Random&) {
    graph.outputs = graph.add(op::Unique{}, {graph.add_input({DataType::int64, {200, 1}})});
  };
  const auto inputs = [](const TensorType& type, Random& random) {
    Tensor tensor(type.dtype, type.shape);
    for (int64_t& value : tensor.values<int64_t>()) {
      value = random.pick<int64_t>({INT64_MIN, -1, 0, INT64_MAX}) ^ random.integer(0, 40);
    }
    return tensor;
  };
  EXPECT_TRUE(cpu_agrees(0, build, inputs));
}

TEST(CpuScan, SumsInEitherDirection) {
  const auto build = [](Graph& graph, Random& random) {
    const DataType dtype = random.pick({DataType::float32, DataType::int32, DataType::int64});
    const Shape shape = random.chance(0.1) ? Shape{2, 3, 2100} : long_middle(random);
    const op::Scan op{op::ReduceKind::sum, 1, random.chance(), random.chance()};
    graph.outputs = {apply(op, {graph.add_input({dtype, shape})})};
  };
  for (unsigned seed = 0; seed < 80; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, 0));
  }
}

TEST(CpuReduce, FoldsIntegersAndFlags) {
  const auto build = [](Graph& graph, Random& random) {
    using enum op::ReduceKind;
    const DataType dtype = random.pick({DataType::uint8, DataType::int32, DataType::int64});
    const Value x = graph.add_input({dtype, long_middle(random)});
    const Dims axes = random.pick({Dims{1}, Dims{0, 2}, Dims{0, 1, 2}});
    graph.outputs = {apply(op::Reduce{random.pick({sum, product, min, max}), axes}, {x}),
                     apply(op::Reduce{random.pick({min, max}), axes}, {cast(x, DataType::boolean)}),
                     apply(op::ArgReduce{1, random.chance()}, {x})};
  };
  for (unsigned seed = 0; seed < 80; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, &tied_values));
  }
}

TEST(CpuScatter, CombinesByEveryKind) {
  const auto build = [](Graph& graph, Random& random) {
    using enum op::ScatterKind;
    const Value x = graph.add_input({any_number_type(random), {4, random.pick({1, 40})}});
    const Constant indices(random.tensor({DataType::int64, {9, 1}}, -4, 3));
    const Value updates = graph.add_input({x.dtype(), {9, x.dim(1)}});
    graph.outputs = {apply(op::Scatter{random.pick({replace, add, multiply, min, max})},
                           {x, graph.add_constant(indices), updates})};
  };
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, &tied_values));
  }
}

TEST(CpuScatter, TakesManyTuplesOfEitherWidth) {
  const auto build = [](Graph& graph, Random& random) {
    using enum op::ScatterKind;
    const Value x = graph.add_input({DataType::float32, {5, 9, 7}});
    const int64_t count = random.pick({255, 256, 700});
    const int depth = random.pick({2, 3});
    const Constant indices(
        random.tensor({random.pick({DataType::int32, DataType::int64}), {count, depth}}, -5, 4));
    const Value updates = graph.add_input({x.dtype(), depth == 3 ? Shape{count} : Shape{count, 7}});
    graph.outputs = {apply(op::Scatter{random.pick({replace, add, multiply, min, max})},
                           {x, graph.add_constant(indices), updates})};
  };
  for (unsigned seed = 0; seed < 40; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, &tied_values));
  }
}

TEST(CpuGather, PicksSingleElements) {
  const auto build = [](Graph& graph, Random&) {
    graph.outputs = {apply(op::Gather{1, 1}, {graph.add_input({DataType::float32, {70, 5}}),
                                              graph.add_input({DataType::int64, {70, 900}})})};
  };
  const auto inputs = [](const TensorType& type, Random& random) {
    return random.tensor(type, -5, 4);
  };
  EXPECT_TRUE(cpu_agrees(0, build, inputs, 0));
}

TEST(CpuTile, RepeatsRowsAndPlanes) {
  const auto build = [](Graph& graph, Random& random) {
    const Shape shape{random.integer(1, 9), random.pick({3, 56, 400}), random.pick({1, 5, 56})};
    const Value x = graph.add_input({any_number_type(random), shape});
    graph.outputs = {tile(x, {1, random.integer(1, 2), random.integer(2, 4)})};
  };
  for (unsigned seed = 0; seed < 20; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, 0));
  }
}

TEST(CpuRandom, DrawsWhatThePlainEvaluationDoes) {
  const auto build = [](Graph& graph, Random& random) {
    const Value key = graph.add_input({DataType::int64, {}});
    const Shape shape{random.integer(1, 1500)};
    graph.outputs = {apply(op::Random{op::Distribution::uniform, shape}, {key}),
                     apply(op::Random{op::Distribution::normal, shape}, {key})};
  };
  for (unsigned seed = 0; seed < 10; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, 1e-6));
  }
}

}  // namespace
}  // namespace ulna::test

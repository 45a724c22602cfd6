#include "backends/harness.hpp"
#include "builder/builder.hpp"
#include "ops/gather.hpp"
#include "ops/integer.hpp"
#include "ops/roi_align.hpp"

namespace ulna::test {
namespace {

void build_product_of_inputs(Graph& graph, Random& random) {
  const int64_t rows = random.pick({1, 5, 37, 300});
  const int64_t depth = random.integer(1, 70);
  const int64_t columns = random.integer(1, 90);
  op::IntegerMatMul op{{random.chance()}};
  const auto input = [&](int64_t batch, const Shape& matrix) {
    return graph.add_input({random.pick({DataType::int8, DataType::uint8}),
                            concatenate({random.pick({int64_t{1}, batch})}, matrix)});
  };
  const auto constant = [&](const TensorType& type, double low, double high) {
    return graph.add_constant(Constant(random.tensor(type, low, high)));
  };
  Values operands{input(3, {rows, depth}),
                  input(3, op.matmul.transpose_b ? Shape{columns, depth} : Shape{depth, columns}),
                  constant({DataType::int32, {}}, 0, 127),
                  constant({DataType::int32, {columns}}, 0, 127),
                  random.chance() ? constant({DataType::int32, {columns}}, -9000, 9000) : Value()};
  if (random.chance(0.7)) {
    op.output = {random.pick({DataType::int8, DataType::uint8, DataType::int16}), 60, 3, 127};
    operands.push_back(constant({DataType::float32, {columns}}, 1e-4, 1e-3));
  }
  graph.outputs = {ulna::apply(op, operands)};
}

TEST(CpuIntegerMatMul, TakesBothOperandsAtRunTime) {
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, &build_product_of_inputs));
  }
}

TEST(CpuRoiAlign, PoolsRegionsInsideAndOutsideTheImage) {
  const auto build = [](Graph& graph, Random& random) {
    const op::RoiAlign op{random.integer(1, 4), random.integer(1, 4), random.integer(0, 3)};
    const Shape image{2, random.integer(1, 9), random.integer(1, 9), random.integer(1, 40)};
    const Constant regions(random.tensor({DataType::float32, {9, 4}}, -3, 9));
    const Constant images(random.tensor({DataType::int64, {9}}, 0, 1));
    graph.outputs = {apply(op, {graph.add_input({DataType::float32, image}),
                                graph.add_constant(regions), graph.add_constant(images)})};
  };
  for (unsigned seed = 0; seed < 40; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build));
  }
}

TEST(CpuScatter, ReplacesAndAddsInOrder) {
  const auto build = [](Graph& graph, Random& random) {
    const op::Scatter op{random.pick({op::ScatterKind::replace, op::ScatterKind::add})};
    const Value x = graph.add_input({DataType::float32, {3, 4, 5}});
    const int depth = random.pick({1, 2, 3});
    const DataType index_type = random.pick({DataType::int32, DataType::int64});
    const Constant indices(random.tensor({index_type, {9, depth}}, -3, 2));
    const Value updates =
        graph.add_input({x.dtype(), concatenate({9}, subrange(x.shape(), depth, 3))});
    graph.outputs = {-apply(op, {random.chance() ? x : -x, graph.add_constant(indices), updates})};
  };
  for (unsigned seed = 0; seed < 30; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build));
  }
}

}  // namespace
}  // namespace ulna::test

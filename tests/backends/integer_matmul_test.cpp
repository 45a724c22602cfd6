#include "backends/harness.hpp"
#include "graph/builder.hpp"
#include "ops/integer.hpp"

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
  for (unsigned seed = 0; seed < 60; ++seed) {
    ASSERT_TRUE(cpu_agrees(seed, build_product_of_inputs));
  }
}

}  // namespace
}  // namespace ulna::test

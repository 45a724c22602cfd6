#include "backends/harness.hpp"
#include "helpers/recurrent_cases.hpp"

namespace ulna::test {
namespace {

using op::Cell;

testing::AssertionResult recurs_alike(unsigned seed, FunctionRef<RecurrentCase(Random&)> choose) {
  return cpu_agrees(seed, [&](Graph& graph, Random& random) {
    graph.outputs = random_recurrent_layer(graph, random, choose(random));
  });
}

TEST(CpuRecurrent, FloatCells) {
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    EXPECT_TRUE(recurs_alike(seed, [](Random& random) {
      const Cell cell = random.pick({Cell::rnn, Cell::gru, Cell::gru_reset_after, Cell::lstm,
                                     Cell::lstm_without_forget, Cell::lstm_without_input});
      return RecurrentCase{cell, random.integer(1, 5), random.pick({1, 1, 3, 7}),
                           random.integer(1, 37)};
    }));
  }
}

TEST(CpuRecurrent, QuantizedCellsGiveTheSameIntegers) {
  for (unsigned seed = 0; seed < 30; seed += seed_step()) {
    EXPECT_TRUE(recurs_alike(seed, [](Random& random) {
      const Cell cell = random.pick({Cell::rnn, Cell::lstm, Cell::lstm, Cell::lstm_without_input});
      return RecurrentCase{cell, random.integer(1, 9), random.pick({1, 1, 3, 7}),
                           random.integer(1, 37), true};
    }));
  }
}

TEST(CpuRecurrent, ThreadsShareLargeWeightsOrALargeBatch) {
  EXPECT_TRUE(recurs_alike(1, [](Random&) { return RecurrentCase{Cell::gru, 2, 1, 300}; }));
  EXPECT_TRUE(recurs_alike(2, [](Random&) { return RecurrentCase{Cell::lstm, 2, 101, 9, true}; }));
  EXPECT_TRUE(recurs_alike(3, [](Random&) { return RecurrentCase{Cell::lstm, 3, 50, 20}; }));
}

TEST(CpuRecurrent, AnLstmWithNoOptions) {
  for (const int64_t units : {1, 5, 16, 43, 64}) {
    EXPECT_TRUE(cpu_agrees(0, [&](Graph& graph, Random& random) {
      const auto input = [&](const Shape& shape) {
        return graph.add_input({DataType::float32, shape});
      };
      const Constant weights(random.tensor({DataType::float32, {4 * units, units}}, -0.2, 0.2));
      const RecurrentResults results = recur({{.layer = {},
                                               .sums = input({4, 1, 4 * units}),
                                               .weights = graph.add_constant(weights),
                                               .hidden = input({1, units}),
                                               .cell = input({1, units})}})[0];
      graph.outputs = {results.outputs, results.cell};
    }));
  }
}

TEST(CpuRecurrent, LinearAttention) {
  for (unsigned seed = 0; seed < 20; seed += seed_step()) {
    EXPECT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      graph.outputs = random_linear_attention(graph, random);
    }));
  }
}

TEST(CpuRecurrent, SurvivesForgedWeights) {
  EXPECT_TRUE(cpu_survives_forged_weights(0, [](Graph& graph, Random& random) {
    const auto input = [&](const Shape& shape) {
      return graph.add_input({DataType::float32, shape});
    };
    const Constant weights(random.tensor({DataType::float32, {120, 40}}));
    graph.outputs = {recur({{.layer = {.cell = Cell::gru},
                             .sums = input({3, 1, 120}),
                             .weights = graph.add_constant(weights),
                             .hidden = input({1, 40})}})[0]
                         .outputs};
  }));
}

}  // namespace
}  // namespace ulna::test

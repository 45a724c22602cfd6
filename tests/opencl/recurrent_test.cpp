#include "builder/builder.hpp"
#include "helpers/recurrent_cases.hpp"
#include "opencl/harness.hpp"

namespace ulna::test {
namespace {

using op::Cell;

Value all_recurrent_results(Graph& graph, Random& random, Cell cell, bool is_quantized) {
  const RecurrentCase shape{cell, random.integer(2, 5), random.integer(1, 3),
                            random.pick({5, 21, 140}), is_quantized};
  Values results = random_recurrent_layer(graph, random, shape);
  for (Value& result : results) {
    result = reshape(result, {-1});
  }
  return concat(results, 0);
}

TEST(OpenclRecurrent, FloatCells) {
  check_kernels({}, [](Graph& graph, Random& random) {
    const Cell cell = random.pick({Cell::rnn, Cell::gru, Cell::gru_reset_after, Cell::lstm,
                                   Cell::lstm_without_forget, Cell::lstm_without_input});
    return all_recurrent_results(graph, random, cell, false);
  });
}

TEST(OpenclRecurrent, QuantizedCellsGiveTheSameIntegers) {
  check_kernels({.all = 6}, [](Graph& graph, Random& random) {
    const Cell cell = random.pick({Cell::rnn, Cell::lstm, Cell::lstm, Cell::lstm_without_input});
    return all_recurrent_results(graph, random, cell, true);
  });
}

TEST(OpenclRecurrent, LinearAttention) {
  check_kernels({.all = 4}, [](Graph& graph, Random& random) {
    const Values results = random_linear_attention(graph, random);
    return concat({reshape(results[0], {-1}), reshape(results[1], {-1})}, 0);
  });
}

}  // namespace
}  // namespace ulna::test

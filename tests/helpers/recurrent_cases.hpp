#pragma once

#include "builder/recurrent.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {

struct RecurrentCase {
  op::Cell cell;
  int64_t steps;
  int64_t batch;
  int64_t units;
  /// Only for an RNN or an LSTM. The results are then integers.
  bool is_quantized = false;
};

/// Adds a layer with random options and weights, and its inputs. Gives all its results.
Values random_recurrent_layer(Graph& graph, Random& random, const RecurrentCase& shape);

/// The same for op::LinearAttention, at random sizes.
Values random_linear_attention(Graph& graph, Random& random);

}  // namespace ulna::test

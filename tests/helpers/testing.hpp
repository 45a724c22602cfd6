#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "base/function_ref.hpp"
#include "ir/graph.hpp"

namespace ulna::test {

/// Seeded, so that a failure repeats.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  /// Both ends are included.
  int64_t integer(int64_t low, int64_t high);
  double real(double low, double high);
  bool chance(double probability = 0.5) { return real(0, 1) < probability; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, static_cast<int64_t>(choices.size()) - 1)];
  }

  Tensor tensor(const TensorType& type, double low, double high);

  /// Floats from -1 to 1; 8- and 16-bit integers over their whole range; wider ones up to 1000.
  Tensor tensor(const TensorType& type);

 private:
  std::mt19937_64 engine_;
};

Tensor tensor_of(const TensorType& type, const std::vector<double>& values);

/// Runs a graph by the plain evaluation of each node.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs);

/// Types must be equal. Integers must be identical, and floats within a relative L2 error.
testing::AssertionResult agree(const TensorView& actual, const TensorView& expected,
                               double tolerance = 1e-5);

/// The message of the Error that the action throws, or "no error".
std::string error_of(FunctionRef<void()> action);

}  // namespace ulna::test

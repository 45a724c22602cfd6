#pragma once

#include <limits>
#include <numeric>

#include "base/elements.hpp"
#include "helpers/testing.hpp"

// Small tensors written out in tests.

namespace ulna::test {

using Reals = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline Tensor floats(const Shape& shape, const Reals& values) {
  return tensor_of({DataType::float32, shape}, values);
}

inline Tensor ints(const Shape& shape, const Reals& values) {
  return tensor_of({DataType::int32, shape}, values);
}

inline Tensor longs(const Shape& shape, const Reals& values) {
  return tensor_of({DataType::int64, shape}, values);
}

inline Tensor bytes(const Shape& shape, const Reals& values) {
  return tensor_of({DataType::int8, shape}, values);
}

inline Tensor flags(const Shape& shape, const Reals& values) {
  return tensor_of({DataType::boolean, shape}, values);
}

/// The floats 0, 1, 2, ...
inline Tensor counting(const Shape& shape) {
  Reals values(shape.count());
  std::iota(values.begin(), values.end(), 0);
  return floats(shape, values);
}

/// Checks one op against its shape rule and evaluates it.
inline std::vector<Tensor> results_of(const Op& op, const std::vector<Tensor>& inputs) {
  Graph graph;
  for (const Tensor& input : inputs) {
    graph.add_input(type_of(input));
  }
  graph.outputs = graph.add(op, graph.inputs);
  return evaluate(graph, inputs);
}

inline Tensor result_of(const Op& op, const std::vector<Tensor>& inputs) {
  return results_of(op, inputs)[0];
}

}  // namespace ulna::test

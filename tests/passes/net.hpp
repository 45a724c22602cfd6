#pragma once

#include <functional>
#include <string>

#include "builder/builder.hpp"
#include "helpers/testing.hpp"
#include "ops/pool.hpp"
#include "passes/passes.hpp"

namespace ulna::test {

/// A graph under construction, with layers written as the importers write them.
struct Net {
  explicit Net(unsigned seed) : random(seed) {}

  Value input(const Shape& shape, DataType dtype = DataType::float32);
  Value constant(const Shape& shape, double low = -1, double high = 1,
                 DataType dtype = DataType::float32);

  /// A channels-last convolution with random weights and no padding.
  Value conv(Value x, int64_t channels, int64_t size = 1);
  /// These two are channels-first, and keep the spatial size.
  Value onnx_conv(Value x, int64_t channels);
  Value onnx_pool(Value x, op::PoolKind kind);

  Value dequantized(Value x, double scale, int zero);
  Value quantized(Value x, double scale, int zero, DataType dtype = DataType::int8);

  Graph graph;
  Random random;
  /// How many elements of each float input are to be NaN or infinite, at most.
  int odd_elements = 0;
};

/// Gives the outputs. It is called once for each copy of the graph that a test needs.
using Recipe = std::function<Values(Net&)>;

/// Checks that a rewrite keeps a graph's results: floats to rounding, 8- and 16-bit integers to
/// within one step, and the rest exactly. Gives the ops that are left, as "Conv clamp Reshape".
std::string rewritten(const Recipe& recipe, const std::function<void(Graph&)>& rewrite,
                      unsigned seed);

inline std::string simplified(const Recipe& recipe, unsigned seed = 0) {
  return rewritten(recipe, simplify, seed);
}

/// Simplifies a function of one input.
inline std::string ops_for(const Shape& shape, const std::function<Value(Net&, Value)>& function) {
  return simplified([&](Net& net) { return Values{function(net, net.input(shape))}; });
}

inline std::string ops_for(const std::function<Value(Value)>& function) {
  return ops_for({2, 3, 8}, [&](Net&, Value x) { return function(x); });
}

inline Value power(Value x, double exponent) {
  return binary(op::BinaryKind::power, x, scalar_like(x, exponent));
}

inline Value mean(Value x, const Dims& axes = {-1}) {
  return reduce(op::ReduceKind::mean, x, axes, true);
}

}  // namespace ulna::test

#include <cmath>

#include "base/elements.hpp"
#include "builder/builder.hpp"
#include "opencl/harness.hpp"
#include "ops/conv.hpp"

namespace ulna::test {
namespace {

KernelCheck by_winograd(unsigned all) {
  return {
      .quick = 1, .all = all, .kernel = "winograd_output", .for_phone = false, .in_halves = false};
}

/// A 3 x 3 convolution with any padding.
Value convolve_with(Value x, Tensor weights, Value bias, Random& random) {
  op::Window window = op::Window::of_size({3, 3});
  for (int axis = 0; axis < 2; ++axis) {
    window.pad_before[axis] = random.pick({1, 1, 0, 3});
    window.pad_after[axis] = std::max(random.integer(0, 2), 3 - x.dim(1 + axis));
  }
  return ulna::apply(op::Conv{window, 1},
                     {x, x.graph().add_constant(Constant(std::move(weights))), bias});
}

TEST(OpenclWinograd, ImagesOfAnySize) {
  check_kernels(by_winograd(12), [](Graph& graph, Random& random) {
    const int64_t channels = random.pick({32, 37, 48, 520});
    const int64_t columns = random.pick({32, 44});
    const Value x = graph.add_input(
        {DataType::float32,
         {random.integer(1, 2), random.integer(1, 13), random.integer(1, 10), channels}});
    const Value y = convolve_with(x, random.tensor({DataType::float32, {columns, 3, 3, channels}}),
                                  graph.add_input({DataType::float32, {columns}}), random);
    return random.chance() ? y : clamp(y + graph.add_input(y.type()), -1, 6);
  });
}

TEST(OpenclWinograd, AnOutlierStaysInItsWindows) {
  check_kernels(by_winograd(8), [](Graph& graph, Random& random) {
    const TensorType type{DataType::float32, {2, 21, 18, 32}};
    Tensor outliers = random.tensor(type, 0, 0);
    for (const double value : {1e5, 1e5, 1e12, 1e30, double{INFINITY}, double{NAN}}) {
      set_real(outliers, random.integer(0, type.shape.count() - 1), value);
    }
    const Value x = graph.add_input(type) + graph.add_constant(Constant(std::move(outliers)));
    // With these weights, the clamp takes each result that holds an outlier, and no other.
    Tensor weights = random.tensor({DataType::float32, {32, 3, 3, 32}}, 0.1, 1);
    set_real(weights, 0, INFINITY);  // It must not meet the padding.
    return clamp(convolve_with(x, std::move(weights), {}, random), -500, 500);
  });
}

}  // namespace
}  // namespace ulna::test

// `Precision::bf16`. Operands that a bfloat16 holds exactly leave only the rounding of float32
// sums, so most of these tests are as strict as those of fp32.

#include <bit>
#include <cmath>

#include "backends/cpu/isa.hpp"
#include "backends/harness.hpp"
#include "base/elements.hpp"
#include "builder/builder.hpp"
#include "ops/attention.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"

namespace ulna::test {
namespace {

bool has_bfloats() { return cpu::has_bfloat_dot(cpu::available_isas().back()); }

/// Where there are no bfloat16s, a few cases show that the option changes nothing.
unsigned bfloat_seeds(unsigned all) { return has_bfloats() ? all : 3; }

constexpr auto exact_bfloats = [](const TensorType& type, Random& random) {
  Tensor tensor = random.tensor(type);
  for (float& value : tensor.values<float>()) {
    value = bfloat16_to_float(to_bfloat16(value));
  }
  return tensor;
};

Value bfloat_constant(Graph& graph, Random& random, const Shape& shape) {
  return graph.add_constant(Constant(exact_bfloats({DataType::float32, shape}, random)));
}

/// Its window is too small or too strided for Winograd's algorithm, which would be in float32.
constexpr auto add_bfloat_conv = [](Graph& graph, Random& random) {
  const int64_t groups = random.pick({1, 1, 1, 3});
  const int64_t depth = random.pick({2, 3, 5, 8, 21, 64, 67});
  const int64_t channels = groups * random.pick({1, 7, 16, 19, 40, 70});
  op::Window window = op::Window::of_size({random.integer(1, 2), random.integer(1, 5)});
  window.strides = {random.integer(1, 2), random.integer(1, 2)};
  window.dilations = {1, random.pick({1, 1, 2})};
  const Dims size{random.integer(2, 7), random.integer(9, 12)};
  if (random.chance()) {
    window.pad_to_same(size);
  }
  const Value x = graph.add_input(
      {DataType::float32, {random.integer(1, 2), size[0], size[1], groups * depth}});
  const Value weights =
      bfloat_constant(graph, random, {channels, window.size[0], window.size[1], depth});
  const Value y = ulna::apply(op::Conv{window, groups},
                              {x, weights, bfloat_constant(graph, random, {channels})});
  graph.outputs = {random.chance() ? y : relu(y + graph.add_input(y.type()))};
};

TEST(CpuBfloats, ConvolutionsSumInFloats) {
  for (unsigned seed = 0; seed < bfloat_seeds(70); seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees_in(Precision::bf16, seed, add_bfloat_conv, exact_bfloats, 1e-5));
  }
}

TEST(CpuBfloats, ANanReachesOnlyItsOwnWindows) {
  const auto with_a_nan = [](const TensorType& type, Random& random) {
    Tensor tensor = exact_bfloats(type, random);
    // Adding half a step and cutting would turn the first into zero, and cutting the second into an
    // infinity.
    for (const uint32_t bits : {0x7fffffffU, 0x7f800001U}) {
      tensor.values<float>()[random.integer(0, type.shape.count() - 1)] =
          std::bit_cast<float>(bits);
    }
    return tensor;
  };
  for (unsigned seed = 0; seed < bfloat_seeds(42); seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees_in(Precision::bf16, seed, add_bfloat_conv, with_a_nan, 1e-5));
  }
}

TEST(CpuBfloats, ProductsOfAnyDepthSumInFloats) {
  const std::vector<int64_t> depths =
      has_bfloats() ? std::vector<int64_t>{1, 6, 131, 3001, 8198} : std::vector<int64_t>{131};
  for (const int64_t depth : depths) {
    for (const int64_t rows : {1, 9}) {
      const auto build = [&](Graph& graph, Random& random) {
        const op::MatMul matmul{random.chance()};
        const int64_t columns = depth > 1000 ? 17 : 64;
        const Shape shape = matmul.transpose_b ? Shape{columns, depth} : Shape{depth, columns};
        const Value x = graph.add_input({DataType::float32, {rows, depth}});
        graph.outputs = {ulna::apply(matmul, {x, bfloat_constant(graph, random, shape)})};
      };
      ASSERT_TRUE(cpu_agrees_in(Precision::bf16, depth + rows, build, exact_bfloats, 1e-5));
    }
  }
}

TEST(CpuBfloats, APrologueIsRoundedToo) {
  for (const int64_t channels : {5, 300}) {
    const auto build = [&](Graph& graph, Random& random) {
      const Value x = graph.add_input({DataType::float32, {2, 3, 4, channels}});
      const Value gate = graph.add_input({DataType::float32, {2, 1, 1, channels}});
      graph.outputs = {
          ulna::apply(op::Conv{op::Window::of_size({1, 1})},
                      {x * gate, bfloat_constant(graph, random, {9, 1, 1, channels})})};
    };
    EXPECT_TRUE(cpu_agrees_in(Precision::bf16, 0, build, exact_bfloats, 4e-3));
  }
}

TEST(CpuBfloats, AttentionStaysNearFloats) {
  const auto build = [](Graph& graph, Random& random) {
    const auto either_way = [&](int64_t rows, int64_t columns) {
      return random.chance()
                 ? graph.add_input({DataType::float32, {1, 2, rows, columns}})
                 : transpose(graph.add_input({DataType::float32, {1, 2, columns, rows}}),
                             {0, 1, 3, 2});
    };
    const int64_t keys = random.integer(1, 140);
    const int64_t depth = random.integer(1, 40);
    const Value q = graph.add_input({DataType::float32, {1, 2, random.integer(17, 40), depth}});
    const Value k = either_way(keys, depth);
    const Value v = either_way(keys, random.integer(1, 70));
    const bool is_causal = random.chance();
    const op::BoundedAttention attention{{0.7F}, is_causal, is_causal && random.chance() ? 9 : -1};
    graph.outputs = {ulna::apply(attention, {q, k, v})};
  };
  for (unsigned seed = 0; seed < bfloat_seeds(42); seed += seed_step()) {
    // The softmax's weights are rounded, by up to 2^-8.
    ASSERT_TRUE(cpu_agrees_in(Precision::bf16, seed, build, exact_bfloats, 4e-3));
  }
}

TEST(CpuBfloats, OperandsAreRoundedToTheNearest) {
  if (!has_bfloats()) {
    GTEST_SKIP() << "this processor has no products of bfloat16s";
  }
  // The step is 2^-7 here. Ties go to the even neighbour, and the range is that of a float.
  const std::vector<double> given{1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1.1p-8, -1 - 0x0.fp-8, 0x1.018p100};
  const std::vector<double> rounded{1, 1 + 0x1p-6, 1 + 0x1p-7, -1, 0x1.02p100};
  const int64_t count = std::ssize(given);
  for (const bool as_weights : {false, true}) {
    const TensorType type{DataType::float32, as_weights ? Shape{1, count} : Shape{count, 1}};
    const Tensor one = tensor_of({DataType::float32, {1, 1}}, {1});
    const Tensor input = as_weights ? one : tensor_of(type, given);
    const Tensor weights = as_weights ? tensor_of(type, given) : one;
    Graph graph;
    graph.outputs = {ulna::apply(
        op::MatMul{}, {graph.add_input(type_of(input)), graph.add_constant(Constant(weights))})};
    Tensor result = cpu_result(graph, input, Precision::bf16);
    EXPECT_THAT(result.values<float>(), testing::ElementsAreArray(rounded));
  }
}

}  // namespace
}  // namespace ulna::test

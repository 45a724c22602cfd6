// Products and lookups whose weights stay in their storage type.

#include <cmath>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/cpu_backend.hpp"
#include "backends/cpu/kernels/compact.hpp"
#include "backends/harness.hpp"
#include "base/arithmetic.hpp"
#include "builder/compact_weights.hpp"
#include "builder/recurrent.hpp"
#include "ops/matmul.hpp"
#include "passes/passes.hpp"
#include "planner/plan.hpp"

namespace ulna::test {
namespace {

Value drawn(Graph& graph, Random& random, const TensorType& type, double low, double high) {
  return graph.add_constant(Constant(random.tensor(type, low, high)));
}

/// Scales that need all their bits, or fit one of the 16-bit types.
Value drawn_scales(Graph& graph, Random& random, const Shape& shape) {
  switch (random.integer(0, 2)) {
    case 0:
      return drawn(graph, random, {DataType::float32, shape}, -0.02, 0.02);
    case 1:
      return cast(drawn(graph, random, {DataType::float16, shape}, -0.02, 0.02), DataType::float32);
    default:
      return cast(drawn(graph, random, {DataType::int8, shape}, -99, 99), DataType::float32) / 4096;
  }
}

/// Levels that have a byte each, and may have been unpacked from fewer bits.
Value drawn_bytes(Graph& graph, Random& random, const Shape& shape) {
  const TensorType type{random.pick({DataType::int8, DataType::uint8}), shape};
  const int bits = random.pick({2, 4, 8, 8});
  if (bits == 8) {
    return graph.add_constant(Constant(random.tensor(type)));
  }
  const Constant packed(random.tensor({DataType::uint8, {ceil_div(shape.count(), 8 / bits)}}));
  return graph.add_constant(Constant::unpacked(type, packed, bits, packed.bytes()));
}

Value drawn_blocks(Graph& graph, Random& random, const Shape& shape, bool allows_rounding) {
  op::DequantizeBlocks blocks{.depth = shape[1],
                              .block = random.pick<int64_t>({16, 32, 32, 48, 128, shape[1]}),
                              .bits = random.pick({2, 4, 4, 8, 8}),
                              .zero_point = random.pick({0, 2, 8}),
                              .allows_rounded_input = allows_rounding};
  const Shape per_block{shape[0], ceil_div(shape[1], blocks.block)};
  const int64_t row_bytes = ceil_div(shape[1], 8 / blocks.bits) + random.pick({0, 0, 40});
  Values operands{
      blocks.bits < 8   ? drawn(graph, random, {DataType::uint8, {shape[0], row_bytes}}, 0, 255)
      : random.chance() ? drawn_bytes(graph, random, shape)
                        : transpose(drawn_bytes(graph, random, {shape[1], shape[0]}), {1, 0}),
      drawn_scales(graph, random, per_block), Value()};
  if (random.chance()) {
    const DataType dtype = random.pick({DataType::uint8, DataType::float32});
    operands[2] = drawn(graph, random, {dtype, per_block}, 0, 9);
  }
  if (blocks.bits == 4) {
    blocks.high_first = random.chance(0.3);
    if (random.chance(0.3)) {
      operands.push_back(drawn(graph, random, {DataType::float32, {16}}, -9, 9));
    }
  }
  return ulna::apply(blocks, operands);
}

/// A matrix [columns, depth] that is just large enough to stay compact.
Shape drawn_shape(Random& random, int64_t least) {
  const int64_t depth = random.pick<int64_t>({64, 96, 257, 576, random.integer(17, 2500)});
  return {ceil_div(least, depth) + random.integer(0, 70), depth};
}

/// Any of the forms whose arithmetic is float32.
Value drawn_weights(Graph& graph, Random& random) {
  const Shape shape = drawn_shape(random, cpu::cost::least_widened_weights);
  switch (random.integer(0, 7)) {
    case 0:
      return cast(drawn(graph, random, {DataType::float16, shape}, -1, 1), DataType::float32);
    case 1: {
      graph.folds_dequantize = true;
      const Value levels = drawn_bytes(graph, random, shape);
      const Shape count{random.chance() ? shape[0] : 1};
      return dequantize(levels, drawn(graph, random, {DataType::float32, count}, 0.01, 0.02),
                        drawn(graph, random, {levels.dtype(), count}, 0, 3));
    }
    case 2:
    case 3: {
      // Floats that fit bfloat16 or float16, and that lie either way.
      const bool turned = random.chance();
      const double reach = random.pick({255, 2047});
      const Value whole =
          drawn(graph, random, {DataType::int16, turned ? Shape{shape[1], shape[0]} : shape},
                -reach, reach);
      const Value plain = graph.add_constant(
          Constant::copied((cast(whole, DataType::float32) / 1024).constant().read()));
      return turned ? transpose(plain, {1, 0}) : plain;
    }
    default:
      return drawn_blocks(graph, random, shape, false);
  }
}

void multiply_by(Value weights, Random& random) {
  Graph& graph = weights.graph();
  const int64_t rows = random.pick<int64_t>({1, 1, 2, 3, 7, random.integer(4, 30), 67});
  const Value x = graph.add_input({DataType::float32, {1, rows, weights.dim(1)}});
  const Value bias = random.chance()
                         ? drawn(graph, random, {DataType::float32, {weights.dim(0)}}, -1, 1)
                         : Value();
  Value y = random.chance() ? linear(x, weights, bias)
                            : apply(op::MatMul{}, {x, transpose(weights, {1, 0}), bias});
  y = random.chance() ? y + graph.add_input(y.type()) : y;
  y = random.chance(0.3) ? relu(y) : y;
  graph.outputs = {random.chance(0.3) ? -y * graph.add_input(y.type()) : y};
}

/// Each group holds whole multiples of one step, up to 127, so that rounding it changes nothing.
Tensor exact_in_bytes(const TensorType& type, Random& random) {
  Tensor x(type.dtype, type.shape);
  const int64_t depth = type.shape[type.shape.rank() - 1];
  double step = 0;
  for (int64_t i = 0; i < type.shape.count(); ++i) {
    const bool is_first = i % depth % cpu::RoundedGroup::size == 0;
    step = is_first ? random.pick({0.0, -0x1p-8, 0x1p-7, 0x1p-6}) : step;
    const int64_t level = is_first ? 127 : random.integer(-127, 127);
    static_cast<float*>(x.data())[i] = static_cast<float>(static_cast<double>(level) * step);
  }
  return x;
}

void build_rounding_product(Graph& graph, Random& random) {
  multiply_by(
      drawn_blocks(graph, random, drawn_shape(random, cpu::cost::least_compact_weights), true),
      random);
}

size_t held_weight_bytes(Graph& graph) {
  simplify(graph);
  const std::unique_ptr<Backend> backend = cpu::make_backend(cpu::available_isas().back());
  const Backend* backends[] = {backend.get()};
  ThreadPool threads(1);
  WeightCache weights;
  const Plan plan(graph, backends, {weights, threads});
  return weights.live_bytes();
}

TEST(CpuCompactWeights, MultipliesInFloats) {
  const auto build = [](Graph& graph, Random& random) {
    multiply_by(drawn_weights(graph, random), random);
  };
  for (unsigned seed = 0; seed < 100; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build));
  }
}

TEST(CpuCompactWeights, SumsRoundedRowsExactly) {
  for (unsigned seed = 0; seed < 150; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, &build_rounding_product, &exact_in_bytes));
  }
}

TEST(CpuCompactWeights, RoundsRowsToTheNearestOf255Levels) {
  // Half a step of 1 / 127 is 0.4% of a uniform row, in the mean.
  for (unsigned seed = 0; seed < 20; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, &build_rounding_product, 0.008));
  }
}

TEST(CpuCompactWeights, SaturatesAtNoExtreme) {
  for (const int bits : {2, 4, 8}) {
    for (const int byte : {0, 255}) {
      const auto build = [&](Graph& graph, Random&) {
        const op::DequantizeBlocks blocks{256, 64, bits, 1, false, true};
        const Value weights = apply(blocks, {full(graph, {DataType::uint8, {64, 256}}, byte),
                                             full(graph, {DataType::float32, {64, 4}}, 1)});
        for (const int64_t rows : {1, 9}) {
          const Value x = graph.add_input({DataType::float32, {rows, 256}});
          graph.outputs.push_back(linear(x, weights));
          graph.outputs.push_back(linear(-x, weights));
        }
      };
      const auto ones = [](const TensorType& type, Random&) {
        return tensor_of(type, std::vector<double>(type.shape.count(), 1));
      };
      ASSERT_TRUE(cpu_agrees(0, build, ones));
    }
  }
}

TEST(CpuCompactWeights, CutsManyRowsIntoBands) {
  for (const bool rounds : {false, true}) {
    const auto build = [&](Graph& graph, Random& random) {
      const Value weights = drawn_blocks(graph, random, {33, 2048}, rounds);
      const Value y =
          linear(graph.add_input({DataType::float32, {rounds ? 301 : 401, 2048}}), weights);
      graph.outputs = {-y};
    };
    ASSERT_TRUE(cpu_agrees(3, build, &exact_in_bytes));
  }
}

TEST(CpuCompactWeights, LooksUpRows) {
  const auto build = [](Graph& graph, Random& random) {
    const Value table = drawn_weights(graph, random);
    const TensorType type{random.pick({DataType::int32, DataType::int64}),
                          {2, random.integer(1, 9)}};
    graph.outputs = {gather(table, graph.add_input(type), 0)};
  };
  const auto indices = [](const TensorType& type, Random& random) {
    return random.tensor(type, -26, 25);
  };
  for (unsigned seed = 0; seed < 25; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, indices));
  }
}

TEST(CpuCompactWeights, ServeTheStepsOfACell) {
  const auto build = [](Graph& graph, Random& random) {
    const int64_t units = random.integer(64, 100);
    const int64_t batch = random.pick({1, 2, 5, 50});
    Values gates;
    for (int gate = 0; gate < 4; ++gate) {
      gates.push_back(
          dequantize_rows(drawn(graph, random, {DataType::int8, {units, units}}, -127, 127),
                          drawn(graph, random, {DataType::float32, {}}, 0.001, 0.002),
                          scalar(graph, DataType::int8, 0), true));
    }
    const auto input = [&](const Shape& shape) {
      return graph.add_input({DataType::float32, shape});
    };
    RecurrentDirection cell{.layer = {.cell = op::Cell::lstm},
                            .sums = input({3, batch, 4 * units}),
                            .weights = concat(gates, 0),
                            .hidden = input({batch, units}),
                            .cell = input({batch, units})};
    ASSERT_TRUE(compact_form(cell.weights.constant(), false));
    graph.outputs = {recur({cell})[0].outputs};
  };
  for (unsigned seed = 0; seed < 10; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, 0.004));
  }
}

TEST(CpuCompactWeights, AreHeldOnceForALookupAndAScaledProduct) {
  Graph graph;
  Random random(0);
  const Value bytes = drawn(graph, random, {DataType::uint8, {1024, 4, 16}}, 0, 255);
  const Value scales = drawn(graph, random, {DataType::float32, {1024, 4}}, 0, 1);
  const auto weights = [&](bool allows_rounding) {
    return apply(op::DequantizeBlocks{128, 32, 4, 8, false, allows_rounding},
                 {reshape(bytes, {1024, 64}), scales});
  };
  const Value rows = gather(weights(false), graph.add_input({DataType::int64, {3}}), 0);
  graph.outputs = {linear(rows, weights(true)) * 0.3};
  EXPECT_EQ(least_held_bytes(transpose(weights(true), {1, 0}).constant()), bytes.count());
  EXPECT_EQ(held_weight_bytes(graph), bytes.type().byte_size() + scales.type().byte_size());
}

TEST(CpuCompactWeights, StayHalvesInAFloat16Model) {
  Graph graph;
  Random random(0);
  const Value weights = drawn(graph, random, {DataType::float16, {256, 512}}, -1, 1);
  graph.outputs = {matmul(graph.add_input({DataType::float16, {3, 256}}), weights)};
  EXPECT_EQ(held_weight_bytes(graph), weights.type().byte_size());
}

TEST(CpuCompactWeights, SurviveForgery) {
  const auto build = [](Graph& graph, Random& random) {
    const op::DequantizeBlocks blocks{.depth = 250,
                                      .block = 32,
                                      .bits = random.pick({2, 4, 8}),
                                      .allows_rounded_input = random.chance()};
    const Value weights = apply(
        blocks, {drawn(graph, random, {DataType::uint8, {267, 250}}, 0, 255),
                 drawn_scales(graph, random, {267, 8}), drawn_scales(graph, random, {267, 8})});
    graph.outputs = {
        linear(graph.add_input({DataType::float32, {random.pick({1, 7}), 250}}), weights)};
  };
  for (unsigned seed = 0; seed < 20; seed += seed_step()) {
    ASSERT_TRUE(cpu_survives_forged_weights(seed, build));
  }
}

}  // namespace
}  // namespace ulna::test

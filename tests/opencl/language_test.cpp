// The kernels that language models need. tests/python/test_opencl_caches.py has whole decoders.

#include <cmath>

#include "base/arithmetic.hpp"
#include "builder/builder.hpp"
#include "opencl/harness.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"
#include "ops/dequantize_blocks.hpp"
#include "ops/normalize.hpp"

namespace ulna::test {
namespace {

/// Draws a storage type, and then gives matrices [rows, depth] in it.
class MatrixMaker {
 public:
  MatrixMaker(Graph& graph, Random& random, bool only_levels = false)
      : graph_(graph),
        random_(random),
        bits_(only_levels ? random.pick({2, 4, 8}) : random.pick({2, 4, 4, 8, 16})),
        block_(random.pick({16, 32, 64, 4096})),
        is_unusual_(random.chance()),
        zeros_(random.pick<std::optional<DataType>>({{}, DataType::uint8, DataType::float32})) {}

  Value operator()(int64_t rows, int64_t depth) const {
    const double size = 1 / std::sqrt(depth);
    if (bits_ == 16) {
      const DataType dtype = is_unusual_ ? DataType::bfloat16 : DataType::float16;
      return cast(drawn(graph_, random_, {dtype, {rows, depth}}, -size, size), DataType::float32);
    }
    const bool is_signed = is_unusual_ && bits_ == 8;
    const bool has_table = is_unusual_ && bits_ == 4;
    const double middle = 1 << (bits_ - 1);
    const Shape blocks{rows, ceil_div(depth, block_)};
    const Tensor levels =
        random_.tensor({is_signed ? DataType::int8 : DataType::uint8, {rows, depth * bits_ / 8}});
    const op::DequantizeBlocks format{.depth = depth,
                                      .block = block_,
                                      .bits = bits_,
                                      .zero_point = is_signed ? 0 : static_cast<int>(middle),
                                      .high_first = has_table};
    return apply(
        format, {graph_.add_constant(Constant(levels)),
                 drawn(graph_, random_, {DataType::float32, blocks}, -size / middle, size / middle),
                 zeros_ ? drawn(graph_, random_, {*zeros_, blocks}, 0, middle) : Value(),
                 has_table ? drawn(graph_, random_, {DataType::float32, {16}}, 0, 16) : Value()});
  }

 private:
  Graph& graph_;
  Random& random_;
  int bits_;
  int64_t block_;
  bool is_unusual_;
  std::optional<DataType> zeros_;
};

Value gated_layer(Value x, int64_t hidden, const MatrixMaker& matrix, Random& random) {
  Graph& graph = x.graph();
  const int64_t depth = x.dim(-1);
  const auto vector = [&](int64_t size) {
    return random.chance() ? drawn(graph, random, {DataType::float32, {size}}, 0.5, 1) : Value();
  };
  const Value normal = apply(op::Normalize{x.rank() - 1, 1e-5F, false}, {x, vector(depth)});
  const Value first = linear(normal, matrix(hidden, depth), vector(hidden));
  const Value second = linear(normal, matrix(hidden, depth), vector(hidden));
  return random.chance() ? unary(op::UnaryKind::silu, first) * second
                         : first * unary(op::UnaryKind::silu, second);
}

TEST(OpenclKernels, ProductsOfFewRowsWithCompactWeights) {
  check_kernels({.all = 32, .jobs = 1, .kernel = "matvec"}, [](Graph& graph, Random& random) {
    const int64_t depth = 4 * random.pick({19, 64, 144, runs_all() ? 1201 : 8});
    const Value x =
        graph.add_input({DataType::float32, {runs_all() ? random.pick({1, 1, 3, 9}) : 1, depth}});
    const Value y = linear(x, MatrixMaker(graph, random)(random.integer(60, 90), depth));
    return random.chance() ? y + graph.add_input(y.type()) : y;
  });
}

TEST(OpenclKernels, AGatedLayerAndItsNormalizationAreOneJob) {
  check_kernels({.quick = 1, .jobs = 1, .in_halves = false}, [](Graph& graph, Random& random) {
    const int64_t rows = runs_all() ? random.pick({1, 1, 6}) : 1;
    const Value x = graph.add_input({DataType::float32, {1, rows, 4 * random.integer(20, 300)}});
    return gated_layer(x, random.integer(60, 90), MatrixMaker(graph, random), random);
  });
}

TEST(OpenclKernels, ProductsOfManyRowsWidenCompactWeights) {
  if (!runs_all()) {
    GTEST_SKIP() << "a GEMM takes long to compile";
  }
  check_kernels({}, [](Graph& graph, Random& random) {
    const int64_t depth = 4 * random.integer(10, 40);
    return linear(graph.add_input({DataType::float32, {2, random.integer(17, 40), depth}}),
                  MatrixMaker(graph, random, true)(random.integer(20, 90), depth));
  });
}

TEST(OpenclKernels, LookupsInCompactWeights) {
  check_kernels({.all = 24, .kernel = "lookup"}, [](Graph& graph, Random& random) {
    // Inputs of this type are drawn from -128 on.
    const Value indices = graph.add_input({DataType::int8, {2, random.integer(1, 5)}});
    return gather(MatrixMaker(graph, random)(128, 4 * random.integer(10, 40)), indices, 0);
  });
}

TEST(OpenclKernels, Appends) {
  check_kernels({.kernel = "append"}, [](Graph& graph, Random& random) {
    const int64_t held = random.integer(1, 9);
    const int64_t added = random.integer(1, 4);
    const int64_t inner = random.pick({3, 8});
    const Shape starts = random.chance() ? Shape{2} : Shape();
    return apply(op::Append{2, held + added + random.integer(0, 3)},
                 {graph.add_input({DataType::float32, {2, 3, held, inner}}),
                  graph.add_input({DataType::float32, {2, 3, added, inner}}),
                  drawn(graph, random, {DataType::int64, starts}, 0, static_cast<double>(held))});
  });
}

Value random_bounded_attention(Graph& graph, Random& random) {
  const int64_t batch = random.integer(1, 2);
  const int64_t key_heads = random.integer(1, 2);
  const int64_t heads = key_heads * random.integer(1, 3);
  const int64_t queries = random.pick({1, 1, 5});
  const int64_t keys = random.pick({7, 150, 700});
  const int64_t depth = random.pick({4, 24, 64, 136});
  const auto input = [&](const Shape& shape, DataType dtype = DataType::float32) {
    return graph.add_input({dtype, shape});
  };
  const bool is_causal = random.chance();
  const op::BoundedAttention attention{
      .attention = {.scale = 0.4F, .fill = random.pick({-INFINITY, -3.0F})},
      .is_causal = is_causal,
      .window = is_causal ? random.pick({-1, 3, 200}) : -1,
      .cap = random.pick({0.0F, 0.0F, 1.5F})};
  const TensorType lengths{DataType::int64, random.chance() ? Shape{batch} : Shape()};
  return apply(attention,
               {input({batch, heads, queries, depth}), input({batch, key_heads, keys, depth}),
                input({batch, key_heads, keys + 2, random.chance() ? depth : 12}),
                random.chance() ? input({heads, 1, keys + 1}) : Value(),
                random.chance() ? input({batch, 1, queries, keys}, DataType::boolean) : Value(),
                drawn(graph, random, lengths, 1, static_cast<double>(keys)),
                random.chance() ? input({heads}) : Value()});
}

TEST(OpenclKernels, BoundedAttention) {
  check_kernels({.all = 32}, [](Graph& graph, Random& random) {
    return random_bounded_attention(graph, random);
  });
}

TEST(OpenclKernels, AttentionComputesItsOneQuery) {
  check_kernels({.all = 4, .jobs = 1}, [](Graph& graph, Random& random) {
    const Value q = slice(graph.add_input({DataType::float32, {2, 5, 1, 16}}), 1, 1, 4);
    const Value angles = graph.add_input({DataType::float32, {2, 1, 1, 16}});
    const Value turned =
        random.chance() ? concat({-slice(q, 3, 8, 8), slice(q, 3, 0, 8)}, 3) : reverse(q, 3) * 0.5;
    const Value cache = graph.add_input({DataType::float32, {2, 2, 9, 16}});
    return apply(op::BoundedAttention{}, {q + turned * angles, cache, cache});
  });
}

TEST(OpenclKernels, LegsShareALaunch) {
  if (!runs_all()) {
    GTEST_SKIP() << "a relay takes long to compile";
  }
  check_kernels({.all = 3, .launches = 1, .for_phone = false, .in_halves = false},
                [](Graph& graph, Random& random) {
                  const MatrixMaker matrix(graph, random, true);
                  const Value x = graph.add_input({DataType::float32, {1, 96}});
                  return x + linear(gated_layer(x, 400, matrix, random), matrix(96, 400));
                });
}

}  // namespace
}  // namespace ulna::test

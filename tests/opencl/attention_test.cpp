#include "ops/attention.hpp"

#include <cmath>

#include "builder/builder.hpp"
#include "opencl/harness.hpp"

namespace ulna::test {
namespace {

/// In fp16, the heads come as halves from a product, as they do in a model.
Value attention(Graph& graph, Random& random, int64_t queries, int64_t keys, int64_t depth,
                int64_t value_depth) {
  const int64_t key_heads = random.integer(1, 2);
  const auto heads = [&](int64_t count, int64_t rows, int64_t length) {
    const Value weights = graph.add_constant(
        Constant(random.tensor({DataType::float32, {8, count * length}}, -0.6, 0.6)));
    const Value flat = matmul(graph.add_input({DataType::float32, {2, rows, 8}}), weights);
    return transpose(reshape(flat, {2, rows, count, length}), {0, 2, 1, 3});
  };
  Values in{heads(2, queries, depth), heads(key_heads, keys, depth),
            heads(key_heads, keys, value_depth)};
  if (random.chance(0.7)) {
    const Value bias = graph.add_input(
        {DataType::float32, random.pick<Shape>({{2, 1, 1, keys}, {queries, keys}, {queries, 1}})});
    in.push_back(select(less(bias, scalar_like(bias, -0.5)), scalar_like(bias, -HUGE_VAL), bias));
  }
  const Value y = ulna::apply(op::Attention{0.3F}, in);
  return random.chance(0.7) ? reshape(transpose(y, {0, 2, 1, 3}), {2, queries, -1}) : y;
}

TEST(OpenclKernels, Attention) {
  check_kernels({.quick = 1, .all = 28}, [](Graph& graph, Random& random) {
    const int64_t queries = random.pick({1, 9, 40});
    const int64_t keys = random.pick({1, 13, 70});
    const int64_t depth = random.pick({3, 8, 16, 32, 48, 64});
    return attention(graph, random, queries, keys, depth, random.chance(0.7) ? depth : 5);
  });
}

TEST(OpenclKernels, TiledAttention) {
  const KernelCheck check{
      .quick = 1, .all = 16, .kernel = "attention_tiled", .for_phone = false, .in_halves = false};
  check_kernels(check, [](Graph& graph, Random& random) {
    const int64_t queries = random.pick({9, 70});
    const int64_t keys = random.pick({13, 70, 2100});
    const int64_t depth = random.pick({4, 20, 64, 80});
    return attention(graph, random, queries, keys, depth, random.chance(0.7) ? depth : 40);
  });
}

TEST(OpenclKernels, AttentionOnTensorCoresAtEveryDepth) {
  if (!has_tensor_cores()) {
    GTEST_SKIP() << "the device has no tensor cores";
  }
  int64_t depth = 0;
  check_kernels({.all = 8, .every_variant = true, .for_phone = false, .in_halves = true},
                [&](Graph& graph, Random& random) {
                  depth += 16;
                  return attention(graph, random, 150, 300, depth, random.chance(0.7) ? depth : 48);
                });
}

TEST(OpenclKernels, AttentionReadsTheHeadsOfABatchOfOneInPlace) {
  check_kernels({.quick = 1, .all = 4, .jobs = 3}, [](Graph& graph, Random& random) {
    const Value weights = drawn(graph, random, {8, 96}) * 0.6;
    const Value packed =
        reshape(matmul(normalized_input(graph, random, 9, 8), weights), {9, 6, 16});
    Values in;
    for (int64_t first = 0; first < 6; first += 2) {
      const op::StridedCopy heads{{2, 9, 16}, {1, 0, 2}, {first, 0, 0}, {1, 1, 1}};
      in.push_back(reshape(ulna::apply(heads, {packed}), {1, 2, 9, 16}));
    }
    return ulna::apply(op::Attention{0.3F}, in);
  });
}

TEST(OpenclKernels, EveryGroupOfAttention) {
  check_kernels({.quick = 1, .all = 3, .every_variant = true}, [](Graph& graph, Random& random) {
    return attention(graph, random, 35, 70, 16, 16);
  });
}

}  // namespace
}  // namespace ulna::test

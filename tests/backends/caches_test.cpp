// The ops that read and write a cache with spare capacity.

#include <cmath>

#include "backends/harness.hpp"
#include "builder/attention.hpp"
#include "builder/builder.hpp"
#include "ops/append.hpp"
#include "ops/attention.hpp"

namespace ulna::test {
namespace {

/// A scalar, or one for each of the batch.
Value any_counts(Graph& graph, Random& random, int64_t batch, int64_t least, int64_t most) {
  const Shape shape = random.chance() ? Shape{batch} : Shape();
  std::vector<double> counts(shape.count());
  for (double& count : counts) {
    count = static_cast<double>(random.chance(0.3) ? most : random.integer(least, most));
  }
  return graph.add_constant(Constant(tensor_of({DataType::int64, shape}, counts)));
}

/// An input that holds NaN past the lengths, if there are any.
Value with_spare_capacity(Graph& graph, const Shape& shape, int axis, Value lengths) {
  const Value x = graph.add_input({DataType::float32, shape});
  if (!lengths) {
    return x;
  }
  const Value places = along_axis(iota(graph, DataType::int64, shape[axis]), axis, 4);
  return select(less(places, reshape(lengths, {-1, 1, 1, 1})), x, scalar_like(x, NAN));
}

/// Few queries reach the direct workload, and many the packed one.
Value any_bounded_attention(Graph& graph, Random& random) {
  const int64_t batch = random.integer(1, 2);
  const int64_t groups = random.integer(1, 3);
  const int64_t heads = groups * random.integer(1, 3);
  const int64_t queries = random.pick({1, 1, 2, 9, 30, 50});
  const int64_t keys = random.pick({2, 17, 96, 97, 210});
  const int64_t depth = random.pick({1, 7, 16, 35});
  const Value lengths = random.chance(0.8) ? any_counts(graph, random, batch, 0, keys) : Value();
  const auto room = [&] { return keys + (lengths ? random.pick({0, 1, 40}) : 0); };

  Values in(op::BoundedAttention::sinks_slot + 1);
  in[0] = graph.add_input({DataType::float32, {batch, heads, queries, depth}});
  in[1] = with_spare_capacity(graph, {batch, groups, room(), depth}, 2, lengths);
  in[2] = with_spare_capacity(graph, {batch, groups, room(), random.pick({1, 16, 70})}, 2, lengths);
  if (random.chance()) {
    const Shape shape{batch, random.chance() ? heads : 1, random.chance() ? queries : 1, room()};
    in[op::Attention::bias_slot] = with_spare_capacity(graph, shape, 3, lengths);
  }
  if (random.chance()) {
    const Tensor visible = random.tensor({DataType::boolean, {queries, room()}});
    in[op::Attention::visible_slot] = graph.add_constant(Constant(visible));
  }
  in[op::BoundedAttention::lengths_slot] = lengths;
  if (random.chance(0.3)) {
    in[op::BoundedAttention::sinks_slot] = graph.add_input({DataType::float32, {heads}});
  }
  const op::BoundedAttention attention{.attention = {0.7F, random.pick({-INFINITY, -2.0F})},
                                       .is_causal = random.chance(0.7),
                                       .window = random.pick({-1, -1, 0, 1, 20, 100}),
                                       .cap = random.pick({0.0F, 0.0F, 0.8F})};
  return ulna::apply(attention, in);
}

TEST(CpuBoundedAttention, ReadsNothingPastTheLengths) {
  for (unsigned seed = 0; seed < 120; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      graph.outputs = {any_bounded_attention(graph, random)};
    }));
  }
}

/// Whether the graph's two outputs agree.
testing::AssertionResult forms_agree(const Graph& graph, Random& random) {
  std::vector<Tensor> inputs;
  for (const Value input : graph.inputs) {
    inputs.push_back(random.tensor(input.type()));
  }
  const std::vector<Tensor> results = evaluate(graph, inputs);
  return agree(results[1], results[0]);
}

TEST(SpeltOutForms, OfBoundedAttentionAgree) {
  for (unsigned seed = 0; seed < 80; seed += seed_step()) {
    Graph graph;
    Random random(seed);
    const Value y = any_bounded_attention(graph, random);
    graph.outputs = {y, spelt_out_attention(*y.producer())};
    ASSERT_TRUE(forms_agree(graph, random)) << "with seed " << seed;
  }
}

TEST(SpeltOutForms, OfAppendAgree) {
  for (const int64_t start : {0, 2, 5}) {
    Graph graph;
    Random random(0);
    const Value y =
        apply(op::Append{1, 8}, {graph.add_input({DataType::float32, {2, 5, 3}}),
                                 graph.add_input({DataType::float32, {2, 3, 3}}),
                                 scalar(graph, DataType::int64, static_cast<double>(start))});
    graph.outputs = {y, spelt_out_append(*y.producer())};
    EXPECT_TRUE(forms_agree(graph, random)) << "from row " << start;
  }
}

TEST(CpuAppend, AgreesInPlaceAndApart) {
  const auto build = [](Graph& graph, Random& random) {
    const DataType dtype = random.pick({DataType::float32, DataType::int8, DataType::int64});
    const int axis = static_cast<int>(random.integer(1, 3));
    Shape shape{random.integer(1, 3), random.integer(1, 4), random.integer(1, 9), 33};
    const auto input = [&](int64_t rows) {
      shape[axis] = rows;
      return graph.add_input({dtype, shape});
    };
    const int64_t held = random.integer(1, 40);
    const int64_t added = random.integer(1, 5);
    const int64_t end = held + added + random.integer(0, 2);
    const bool has_spare = random.chance();
    const int64_t size = has_spare ? 64 : end;
    // Only a tensor of the arena can be written over.
    const Value cache = reverse(input(has_spare || random.chance() ? size : held), 3);
    Values in{cache, input(added), any_counts(graph, random, shape[0], 0, held)};
    if (has_spare) {
      in.push_back(scalar(graph, DataType::int64, static_cast<double>(held)));
      in.push_back(scalar(graph, DataType::int64, static_cast<double>(end)));
    }
    graph.outputs = {slice(ulna::apply(op::Append{axis, size}, in), axis, 0, end)};
  };
  for (unsigned seed = 0; seed < 60; seed += seed_step()) {
    ASSERT_TRUE(cpu_agrees(seed, build, 0));
  }
}

}  // namespace
}  // namespace ulna::test

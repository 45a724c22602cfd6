// Models that are built by hand, and who owns their constants.

#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <vector>

#include <ulna/graph_builder.hpp>
#include <ulna/ulna.hpp>

namespace ulna {
namespace {

constexpr int64_t table_length = 1000;

/// y = table[index]
Model lookup_in(GraphBuilder& graph, const GraphBuilder::Value& table) {
  graph.output("y", graph.op("Gather", {table, graph.input("index", {DataType::int64, {1}})}));
  return graph.build();
}

float look_up(Session& session, int64_t index) {
  return session.run({{"index", TensorView(&index, {1})}})[0].values<float>()[0];
}

TEST(BuiltConstants, AreBorrowedUntilTheLastSessionIsGone) {
  auto table = std::make_shared<std::vector<float>>(table_length, 2.0F);
  const std::weak_ptr<const void> watched = table;
  std::optional<Session> session;
  {
    GraphBuilder graph;
    const auto borrowed = graph.constant({table->data(), {table_length}}, {}, table);
    table.reset();
    session = Runtime().load(lookup_in(graph, borrowed));
  }
  EXPECT_FALSE(watched.expired());
  EXPECT_EQ(look_up(*session, table_length - 1), 2);
  session.reset();
  EXPECT_TRUE(watched.expired());
}

TEST(BuiltConstants, AreCopiedWithoutAnOwner) {
  std::vector<float> table(table_length, 2.0F);
  GraphBuilder graph;
  const auto copied = graph.constant({table.data(), {table_length}}, {}, nullptr);
  table[7] = 3;
  Session session = Runtime().load(lookup_in(graph, copied));
  EXPECT_EQ(look_up(session, 7), 2);
}

TEST(BuiltConstants, AreNotKeptIfTheyAreRefused) {
  const auto table = std::make_shared<std::vector<float>>(table_length);
  GraphBuilder graph({.limits = {.tensor_bytes = table_length}});
  EXPECT_THROW(graph.constant({table->data(), {table_length}}, {}, table), Error);
  EXPECT_EQ(table.use_count(), 1);
}

TEST(BuiltModels, TakeTheInputShapesOfTheirOptions) {
  GraphBuilder graph({.input_shapes = {{"x", {5}}}});
  graph.output("y", graph.op("Relu", {graph.input("x", {DataType::float32, {2}})}));
  EXPECT_EQ(graph.build().outputs()[0].shape, Shape{5});
}

}  // namespace
}  // namespace ulna

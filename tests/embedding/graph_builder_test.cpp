// Models that are built by hand, and who owns their constants.

#include <gmock/gmock.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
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

/// y = dequantised(table)[index], for any shape of index. The table has four bits for an element.
OnnxGraph packed_lookup(const std::vector<uint8_t>& packed, const float& scale) {
  return {.opset = 21,
          .inputs = {{"index", DataType::int64}},
          .outputs = {{"y"}},
          .nodes = {{"pick", "Gather", {"table", "index"}, {"y"}},
                    {"widen", "DequantizeLinear", {"packed", "scale"}, {"table"}}},
          .initializers = {{"packed", {DataType::int8, {table_length}, packed.data()}, 4},
                           {"scale", {&scale, {}}}}};
}

TEST(OnnxGraphs, RunAndAreSavedWithoutShapes) {
  const std::vector<uint8_t> packed(table_length / 2, 0xF3);
  const Model model = GraphBuilder::from_onnx(packed_lookup(packed, 0.5F));
  const std::string path = testing::TempDir() + "onnx_graph.ulna";
  model.save(path);
  for (const Model& form : {model, Model::from_file(path)}) {
    Session session = Runtime().load(form);
    EXPECT_EQ(look_up(session, 0), 1.5F);
    EXPECT_EQ(look_up(session, table_length - 1), -0.5F);
  }
  std::remove(path.c_str());
}

/// This operator would take uint8 for pairs of levels.
TEST(OnnxGraphs, AreSavedWithTheirPackedTypes) {
  for (const int64_t length : {16, 256, 1024}) {
    const std::vector<uint8_t> packed(length / 2, 0xF3);
    const float scale = 0.5F;
    const Model model = GraphBuilder::from_onnx(
        {.inputs = {{"index", DataType::int64}},
         .outputs = {{"y"}},
         .nodes = {{"pick",
                    "com.microsoft.GatherBlockQuantized",
                    {"table", "index", "scale"},
                    {"y"},
                    {{"block_size", length}, {"gather_axis", int64_t{1}}}}},
         .initializers = {{"table", {DataType::uint8, {1, length}, packed.data()}, 4},
                          {"scale", {&scale, {1, 1}}}}});
    const std::string path = testing::TempDir() + "packed_graph.ulna";
    model.save(path);
    for (const Model& form : {model, Model::from_file(path)}) {
      Session session = Runtime().load(form);
      EXPECT_EQ(look_up(session, 0), 1.5F);
      EXPECT_EQ(look_up(session, length - 1), 7.5F);
    }
    std::remove(path.c_str());
  }
}

TEST(OnnxGraphs, KeepWeightsInFourBits) {
  constexpr int64_t side = 512;
  constexpr int64_t block = 128;
  const std::vector<uint8_t> packed(side * side / 2, 0x11);
  const std::vector<float> scales(side * side / block, 0.5F);
  Session session = Runtime().load(GraphBuilder::from_onnx(
      {.opset = 21,
       .inputs = {{"x", DataType::float32, Shape{1, side}}},
       .outputs = {{"y"}},
       .nodes =
           {{"widen", "DequantizeLinear", {"levels", "scales"}, {"w"}, {{"block_size", block}}},
            {"multiply", "Gemm", {"x", "w"}, {"y"}, {{"transB", int64_t{1}}}}},
       .initializers = {{"levels", {DataType::int8, {side, side}, packed.data()}, 4},
                        {"scales", {scales.data(), {side, side / block}}}}}));
  const std::vector<float> x(side, 1);
  EXPECT_EQ(session.run({{"x", TensorView(x.data(), {1, side})}})[0].values<float>()[0], side / 2);
  EXPECT_LT(session.memory().weight_bytes, side * side * 3 / 4);
}

TEST(OnnxGraphs, AreCheckedAsFarAsTheirShapesAreKnown) {
  using testing::HasSubstr;
  using testing::ThrowsMessage;
  OnnxGraph graph{.opset = 21,
                  .inputs = {{"x"}},
                  .outputs = {{"y"}},
                  .nodes = {{"layer", "Softmax", {"x"}, {"y"}, {{"axis", int64_t{2}}}}}};
  const auto check = [&] { GraphBuilder::check(graph); };
  EXPECT_NO_THROW(check());
  EXPECT_THAT([&] { GraphBuilder::from_onnx(graph, {.signature = "decode"}); },
              ThrowsMessage<Error>(HasSubstr("ONNX models have none")));
  graph.inputs[0].shape = Shape{Shape::open, 3};
  EXPECT_THAT(check, ThrowsMessage<Error>(HasSubstr("axis 2")));
  graph.inputs[0].shape.reset();
  graph.nodes[0].op = "Hardermax";
  EXPECT_THAT(check, ThrowsMessage<Error>(HasSubstr("not supported")));
  graph.initializers = {{"w", {DataType::float32, {2}, nullptr}}};
  EXPECT_THAT(check, ThrowsMessage<Error>(HasSubstr("null pointer")));
  graph.initializers[0].packed_bits = 3;
  EXPECT_THAT(check, ThrowsMessage<Error>(HasSubstr("3 bits")));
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

#include <filesystem>
#include <set>

#include <ulna/plugin.h>

#include "embedding/models.hpp"

extern "C" const UlnaPlugin* mock_plugin_table;

namespace ulna::test {
namespace {

/// What the mock plug-in has been asked to do.
struct Calls {
  int running_states = 0;
  int live_objects = 0;
  size_t held_bytes = 0;
  /// Each op's name with those of its attributes.
  std::set<std::string> shown;
} calls;

void record_ops(void*, const UlnaSubgraph* graph, int32_t*) {
  for (const UlnaNode& node : std::span(graph->nodes, graph->node_count)) {
    std::string text = node.op;
    for (const UlnaAttribute& attribute : std::span(node.attributes, node.attribute_count)) {
      text += std::string(" ") + attribute.name;
    }
    calls.shown.insert(text);
  }
}

/// It claims everything, and its runs do nothing.
UlnaPlugin mock_table() {
  return {
      .version = ULNA_PLUGIN_VERSION,
      .name = "mock",
      .start = [](void**, UlnaDevice*) -> const char* {
        ++calls.running_states;
        return nullptr;
      },
      .stop = [](void*) { --calls.running_states; },
      .claim = [](void*, const UlnaSubgraph* graph,
                  int32_t* parts) { std::fill_n(parts, graph->node_count, 0); },
      .compile = [](void*, const UlnaSubgraph*, UlnaCompiled* compiled) -> const char* {
        static constexpr UlnaMemoryInfo need{ULNA_SLOT_DEVICE, 4096, 0};
        ++calls.live_objects;
        *compiled = {&calls, [](void*) { --calls.live_objects; }, &need, 1};
        return nullptr;
      },
      .run = [](void*, const void*, const UlnaRun*) -> const char* { return nullptr; },
      .acquire = [](void*, size_t size, size_t) -> void* {
        calls.held_bytes += size;
        return &calls;
      },
      .release = [](void*, void*, size_t size) { calls.held_bytes -= size; },
  };
}

class Plugins : public testing::Test {
 protected:
  Plugins() {
    calls = {};
    mock_plugin_table = &table;
  }

  Runtime start(const std::vector<std::string>& paths) {
    const auto log = [this](LogLevel level, std::string_view message) {
      if (level == LogLevel::warning) {
        warnings.emplace_back(message);
      }
    };
    return Runtime({.plugins = paths, .log = log});
  }

  static std::vector<std::string> backends_of(const Session& session) {
    std::vector<std::string> names;
    for (const Placement& placement : session.placement()) {
      names.push_back(placement.layer + " on " + placement.backend);
    }
    return names;
  }

  /// The sample, which is named after the faulty one, must still work.
  void expect_refusal(const char* path, const char* reason) {
    warnings.clear();
    const Runtime runtime = start({path, ULNA_SAMPLE_PLUGIN});
    EXPECT_NE(runtime.device_spec().find("dense"), nullptr);
    EXPECT_EQ(runtime.device_spec().find("mock"), nullptr);
    EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr(reason), HasSubstr(".so"))));
  }

  UlnaPlugin table = mock_table();
  std::vector<std::string> warnings;
  Model model = dense_model();
  Tensor x = dense_input();
};

TEST_F(Plugins, TheSampleComputesItsPartBesideTheCpu) {
  const Runtime runtime = start({ULNA_SAMPLE_PLUGIN});
  Session mixed = runtime.load(model, {.backends = {"dense", "cpu"}});
  Session reference = runtime.load(model, {.backends = {"reference"}});
  for (const int64_t rows : {1, 7, 0, 3}) {
    x = dense_input(rows);
    EXPECT_TRUE(agree(mixed.run({{"x", x}})[0], reference.run({{"x", x}})[0]));
  }
  EXPECT_THAT(backends_of(mixed), ElementsAre("dense on dense", "relu on dense", "softmax on cpu"));
  EXPECT_EQ(runtime.device_spec().find("dense")->device, "Sample dense-layer device");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Plugins, AreFoundInAFolderThatIsNamedAndNowhereElse) {
  const auto folder = std::filesystem::path(ULNA_SAMPLE_PLUGIN).parent_path();
  EXPECT_NE(start({folder}).device_spec().find("dense"), nullptr);

  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(folder);
  EXPECT_EQ(Runtime().device_spec().find("dense"), nullptr);
  std::filesystem::current_path(before);
}

TEST_F(Plugins, AFaultyOneIsLeftOutWithAMessage) {
  expect_refusal("/no/such/plugin.so", "No such file");
  expect_refusal(ULNA_NO_PLUGIN, "does not export the symbol ulna_plugin");
  table.version = 2;
  expect_refusal(ULNA_MOCK_PLUGIN, "made for version 2");
  table = mock_table();
  table.name = "cpu";
  expect_refusal(ULNA_MOCK_PLUGIN, "a backend named 'cpu' already");
  table = mock_table();
  table.run = nullptr;
  expect_refusal(ULNA_MOCK_PLUGIN, "lacks the function run");
  table = mock_table();
  table.start = [](void**, UlnaDevice*) { return "the board is unplugged"; };
  expect_refusal(ULNA_MOCK_PLUGIN, "the board is unplugged");
  expect_refusal(ULNA_SAMPLE_PLUGIN, "a backend named 'dense' already");
  EXPECT_EQ(calls.running_states, 0);
}

TEST_F(Plugins, AFailedCompileGoesToTheNextBackend) {
  table.compile = [](void*, const UlnaSubgraph*, UlnaCompiled*) { return "too wide"; };
  const Runtime runtime = start({ULNA_MOCK_PLUGIN});
  Session session = runtime.load(model, {.backends = {"mock", "cpu"}});
  EXPECT_TRUE(agree(session.run({{"x", x}})[0], runtime.load(model).run({{"x", x}})[0], 0));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("too wide")));
  EXPECT_THAT(session.placement()[0].reason, HasSubstr("too wide"));
}

TEST_F(Plugins, APartThatStatesASlotTwiceGoesToTheNextBackend) {
  table.compile = [](void*, const UlnaSubgraph*, UlnaCompiled* compiled) -> const char* {
    static constexpr UlnaMemoryInfo needs[] = {{0, 64, 0}, {0, 4096, 0}};
    ++calls.live_objects;
    *compiled = {&calls, [](void*) { --calls.live_objects; }, needs, 2};
    return nullptr;
  };
  Session session = start({ULNA_MOCK_PLUGIN}).load(model, {.backends = {"mock", "cpu"}});
  session.run({{"x", x}});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("slot 0 twice")));
  EXPECT_EQ(calls.live_objects, 0);
}

TEST_F(Plugins, AFailedRunIsAnError) {
  table.run = [](void*, const void*, const UlnaRun*) { return "overheated"; };
  Session session = start({ULNA_MOCK_PLUGIN}).load(model, {.backends = {"mock"}});
  EXPECT_THAT(error_of([&] { session.run({{"x", x}}); }), HasSubstr("overheated"));
}

TEST_F(Plugins, APartThatAPathLeavesAndComesBackToIsNotRun) {
  table.claim = [](void*, const UlnaSubgraph* graph, int32_t* parts) {
    parts[0] = parts[graph->node_count - 1] = 0;
  };
  const Runtime runtime = start({ULNA_MOCK_PLUGIN});
  Session session = runtime.load(model, {.backends = {"mock", "cpu"}});
  EXPECT_TRUE(agree(session.run({{"x", x}})[0], runtime.load(model).run({{"x", x}})[0]));
}

TEST_F(Plugins, GetBackTheirMemoryObjectsAndState) {
  {
    Session session = start({ULNA_MOCK_PLUGIN}).load(model, {.backends = {"mock"}});
    EXPECT_EQ(calls.held_bytes, 0);
    session.run({{"x", x}});
    EXPECT_EQ(calls.held_bytes, 4096);
    EXPECT_EQ(calls.live_objects, 1);
    session.release();
    EXPECT_EQ(calls.held_bytes, 0);
    session.acquire();
    EXPECT_EQ(calls.held_bytes, 4096);
  }
  EXPECT_EQ(calls.held_bytes, 0);
  EXPECT_EQ(calls.live_objects, 0);
  EXPECT_EQ(calls.running_states, 0);
}

Model model_with_every_shown_op() {
  Random random(4);
  GraphBuilder graph;
  int count = 0;
  const auto keep = [&](const GraphBuilder::Value& value) {
    graph.output(std::to_string(count++), value);
  };
  const Quantization scale{{0.1F}, {0}};
  for (const DataType dtype : {DataType::float32, DataType::int8}) {
    const bool is_real = dtype == DataType::float32;
    const auto quantization = is_real ? std::nullopt : std::optional(scale);
    const auto keep_like_input = [&](const GraphBuilder::Value& value) {
      keep(is_real ? value : graph.quantize(value, dtype, scale));
    };
    const auto x = graph.input(is_real ? "real" : "integer", {dtype, {1, 4, 4, 2}}, quantization);
    const auto filter = graph.constant(random.tensor({dtype, {2, 3, 3, 2}}), quantization);
    const auto matrix = graph.constant(random.tensor({dtype, {3, 2}}), quantization);
    keep_like_input(graph.conv(x, filter, {}));
    keep_like_input(graph.fully_connected(x, matrix, {}));
    keep_like_input(graph.pool(x, Pooling::average, {.size = {2, 2}}));
    keep_like_input(graph.add(x, graph.constant(random.tensor({dtype, {4, 2}}), quantization)));
    keep_like_input(graph.op("Tanh", {graph.dequantize(x)}));
    keep(graph.quantize(graph.softmax(x), DataType::int8, scale));
  }
  const auto x = graph.input("other", {DataType::float32, {2, 3}});
  keep(graph.dequantize(graph.input("wide", {DataType::int16, {2}}, scale)));
  const int64_t pads[] = {1, 0, 0, 1};
  keep(graph.op("Cast", {x}, {{"to", int64_t{6}}}));
  keep(graph.concat({x, x}, 0));
  keep(
      graph.op("LayerNormalization", {x, graph.constant(random.tensor({DataType::float32, {3}}))}));
  keep(graph.op("Pad", {x, graph.constant({pads, {4}})}));
  keep(graph.op("ReduceSum", {x}));
  keep(graph.reshape(x, {6}));
  keep(graph.transpose(x, {1, 0}));
  return graph.build();
}

// Plug-ins that are built already rely on these names. See docs/backends.md.
TEST_F(Plugins, AreShownTheOpsOfVersionOne) {
  table.claim = record_ops;
  start({ULNA_MOCK_PLUGIN}).load(model_with_every_shown_op(), {.backends = {"mock", "cpu"}});
  const std::string window = " size strides dilations pad_before pad_after";
  const std::string output = " dtype zero_point min max";
  const std::set<std::string> expected{
      "Binary kind",
      "Cast dtype",
      "Concat axis",
      "Conv" + window + " groups",
      "Dequantize",
      "IntegerAdd a_zero a_multiplier b_zero b_multiplier" + output,
      "IntegerConv" + window + " groups" + output,
      "IntegerMatMul transpose_b" + output,
      "IntegerPool kind" + window + " round_up input_zero multiplier" + output,
      "MatMul transpose_b",
      "Normalize axis epsilon centred",
      "Pad before after mode",
      "Pool kind" + window + " round_up",
      "Quantize",
      "Reduce kind axes",
      "Reshape shape",
      "Softmax axis logarithm",
      "StridedCopy shape axes starts steps",
      "Table",
      "Unary kind alpha beta"};
  EXPECT_THAT(calls.shown, testing::ContainerEq(expected));
}

TEST(CustomOperators, WhatTheyThrowIsAnErrorThatNamesTheLayer) {
  Session session = Runtime().load(model_that_calls([](float) { throw std::logic_error("oh"); }));
  const std::string message = error_of([&] { session.run({{"x", dense_input()}}); });
  EXPECT_THAT(message, testing::AllOf(HasSubstr("oh"), HasSubstr("call")));
}

}  // namespace
}  // namespace ulna::test

#include "embedding/models.hpp"

namespace ulna::test {
namespace {

TEST(Profiles, NameEachStepByTheModelsLayers) {
  Session session = Runtime().load(dense_model());
  Profile profile;
  session.run({{"x", dense_input()}}, {.profile = &profile});
  ASSERT_EQ(profile.events.size(), 3);
  EXPECT_EQ(profile.events[0].layer, "planning");
  const ProfileEvent& dense = profile.events[1];
  EXPECT_EQ(dense.layer, "dense");
  EXPECT_EQ(dense.backend, "cpu");
  EXPECT_THAT(dense.fused_layers, Contains("relu"));
  EXPECT_EQ(profile.events[2].op, "Softmax");
  EXPECT_GE(profile.events[2].start, dense.start + dense.duration);
}

TEST(LayerOutputs, ComeInTheModelsOrderWithTheirOwnValues) {
  std::vector<std::string> layers;
  std::vector<float> lowest;
  const auto record = [&](const LayerOutput& output) {
    const auto* values = static_cast<const float*>(output.tensor.data);
    layers.emplace_back(output.layer);
    lowest.push_back(*std::min_element(values, values + output.tensor.shape.count()));
  };
  Runtime().load(dense_model(), {.on_layer_output = record}).run({{"x", dense_input()}});
  ASSERT_THAT(layers, ElementsAre("dense", "bias", "relu", "softmax", "y"));
  EXPECT_LT(lowest[1], 0);
  EXPECT_EQ(lowest[2], 0);
}

TEST(LogSinks, HearOfEachPlanAndNothingOfAWarmRun) {
  std::vector<std::string> messages;
  const Runtime runtime(
      {.log = [&](LogLevel, std::string_view text) { messages.emplace_back(text); }});
  Session session = runtime.load(dense_model());
  session.run({{"x", dense_input()}});
  EXPECT_THAT(messages, Contains(HasSubstr("planned")));
  messages.clear();
  session.run({{"x", dense_input()}});
  EXPECT_THAT(messages, IsEmpty());
}

TEST(ModelLimits, EachRefusesByName) {
  const auto refusal = [](const Limits& limits) {
    return error_of([&] {
      Runtime().load(cnn_model({.limits = limits})).run({{"image", cnn_input(100)}});
    });
  };
  EXPECT_EQ(refusal({}), "no error");
  EXPECT_THAT(refusal({.tensor_bytes = 400'000}), HasSubstr("tensor_bytes"));
  EXPECT_THAT(refusal({.total_bytes = 100'000}), HasSubstr("total_bytes"));
  EXPECT_THAT(refusal({.nodes = 3}), HasSubstr("nodes"));
  EXPECT_THAT(refusal({.run_work = 100'000}), HasSubstr("run_work"));
}

}  // namespace
}  // namespace ulna::test

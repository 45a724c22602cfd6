#include <algorithm>
#include <filesystem>

#include "backends/opencl/kernel.hpp"
#include "backends/opencl/storage.hpp"
#include "backends/opencl/thrift.hpp"
#include "backends/opencl/tuner.hpp"
#include "builder/builder.hpp"
#include "opencl/harness.hpp"
#include "ops/normalize.hpp"

// Choosing among variants, and building and keeping their programs.

namespace ulna::test {
namespace {

/// It has a variant for each forecast, and the first is the default.
opencl::Job job_with(std::initializer_list<std::optional<opencl::Forecast>> forecasts) {
  opencl::Job job{"", {}, opencl::Epilogue(DataType::float32, 1), {}, {}};
  for (const std::optional<opencl::Forecast>& forecast : forecasts) {
    job.variants.push_back({"", nullptr, false, forecast});
  }
  return job;
}

TEST(OpenclThrift, DoesWithoutAProgramOnlyWhereItHardlyPays) {
  using opencl::Forecast;
  const opencl::Job jobs[] = {
      job_with({Forecast{100, 1}}),
      job_with({Forecast{10, 2}, std::nullopt, Forecast{10.1, 1}}),
      job_with({Forecast{10, 3}, Forecast{15, 1}}),
      job_with({Forecast{10, 4}, Forecast{10.1, 5}}),
      job_with({std::nullopt, Forecast{1, 1}}),
  };
  EXPECT_EQ(opencl::thrifty_choices(jobs), (std::vector<size_t>{0, 2, 0, 0, 0}));
}

class OpenclTuner : public testing::Test {
 protected:
  opencl::JobBuilder build(Value output) {
    graph.outputs = {output};
    nodes.assign(graph.nodes.begin(), graph.nodes.end());
    readers = count_readers(graph);
    return {{nodes, readers}, Boundary({nodes, readers}), target};
  }

  /// It lacks its parameters, and so does not build.
  static opencl::Launches broken(const opencl::Epilogue&) { return {{"delay", {"delay"}, 1, 1}}; }

  Graph graph;
  Value x = graph.add_input({DataType::float32, {8, 8}});
  std::vector<const Node*> nodes;
  std::vector<int> readers;
  const opencl::Device& device = *device_of(test_context());
  opencl::Programs programs{device};
  WeightCache weights;
  opencl::Target target{device, device.traits(), programs, {}, weights, Precision::fp32};
  Tuning tuning{.is_on = true};
};

TEST_F(OpenclTuner, AloneChoosesAFedVariantAndPassesOverOneThatDoesNotBuild) {
  target.traits.has_fast_local = true;
  target.traits.is_hopper = false;  // There the cost rule feeds too.
  const Value normalized = ulna::apply(op::Normalize{.axis = 1, .epsilon = 1e-5}, {x});
  opencl::JobBuilder builder = build(matmul(normalized, full(graph, x.type(), 1)));
  ASSERT_EQ(builder.jobs.size(), 2);
  opencl::Tuner tuner;
  std::vector<opencl::Variant>& variants = builder.jobs[1].variants;
  EXPECT_FALSE(variants[tuner.choose(builder, {})[1]].is_fed);

  builder.jobs[0].variants.resize(1);
  variants = {{"broken", broken}, *std::ranges::find_if(variants, &opencl::Variant::is_fed)};
  EXPECT_TRUE(variants[tuner.choose(builder, tuning)[1]].is_fed);
}

TEST_F(OpenclTuner, JudgesAVariantWithItsEpilogue) {
  opencl::JobBuilder builder = build(-matmul(x, full(graph, x.type(), 1)));
  std::vector<opencl::Variant>& variants = builder.jobs.back().variants;
  const opencl::Variant sound = variants[0];
  const auto only_without_epilogue = [&](const opencl::Epilogue& epilogue) {
    return epilogue.statements().empty() ? sound.launches(epilogue) : broken(epilogue);
  };
  variants.assign(7, {"broken", broken});
  variants[5] = {"only without its epilogue", only_without_epilogue};
  variants[6] = sound;
  EXPECT_EQ(opencl::Tuner().choose(builder, tuning).back(), 6);

  variants[6] = variants[5];
  variants[0] = sound;
  EXPECT_EQ(opencl::Tuner().choose(builder, tuning).back(), 0);
}

TEST(OpenclPrograms, AFailedBuildIsAnErrorWithItsLog) {
  const opencl::Device& device = *device_of(test_context());
  const opencl::Launch broken("delay", {"delay"}, 1, 1);  // It lacks its parameters.
  const opencl::Built built = opencl::Programs(device).build({&broken, 1}, device.traits(), {})[0];
  EXPECT_THAT(
      error_of([&] { opencl::Kernel(broken, built, device); }),
      testing::AllOf(testing::HasSubstr("a kernel does not build"), testing::HasSubstr("error:")));
}

TEST(OpenclPrograms, ADamagedOrUnusableCacheHasNothing) {
  const std::filesystem::path folder = testing::TempDir() + format("ulna_cache_{}", getpid());
  const opencl::DiskCache cache(folder / "new");
  const Hash key = Hash().add(1);
  cache.write(key, "contents");
  EXPECT_EQ(cache.read(key), "contents");
  EXPECT_EQ(cache.read(Hash().add(2)), std::nullopt);

  const std::filesystem::path file = *std::filesystem::directory_iterator(folder / "new");
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 1);
  EXPECT_EQ(cache.read(key), std::nullopt);
  const opencl::DiskCache under_a_file(file / "folder");
  under_a_file.write(key, "contents");
  EXPECT_EQ(under_a_file.read(key), std::nullopt);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace ulna::test

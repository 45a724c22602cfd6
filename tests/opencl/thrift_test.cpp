#include "backends/opencl/thrift.hpp"

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace ulna::test

#include "runtime/result_blocks.hpp"

#include <algorithm>
#include <thread>

#include "base/meter.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

class ReusedResults : public testing::Test {
 protected:
  static constexpr int64_t large = 3 << 20;

  std::vector<Tensor> run(std::initializer_list<int64_t> sizes) {
    std::vector<Tensor> results;
    for (const int64_t size : sizes) {
      results.push_back(blocks.make({DataType::uint8, {size}}));
    }
    blocks.end_run(results);
    return results;
  }

  ResultBlocks blocks;
};

TEST_F(ReusedResults, TakeOnlyBlocksThatAreFree) {
  Tensor first = run({large, 100})[0];
  first.values<uint8_t>()[0] = 7;
  const Tensor second = run({large})[0];
  EXPECT_NE(second.data(), first.data());
  EXPECT_EQ(blocks.held_bytes(), 0);
  first = {};
  EXPECT_EQ(blocks.held_bytes(), large);
  // A new block would hold zeros.
  const Tensor third = blocks.make({DataType::int8, {2, large / 2}});
  EXPECT_EQ(third.values<int8_t>()[0], 7);
  EXPECT_EQ(third.shape(), (Shape{2, large / 2}));
  EXPECT_EQ(blocks.held_bytes(), 0);
}

TEST_F(ReusedResults, KeepNoMoreThanTheLastRunNeeded) {
  std::vector<std::vector<Tensor>> kept{run({large, large}), run({large}), run({large, 100})};
  kept.clear();
  EXPECT_EQ(blocks.held_bytes(), large);
  run({100});
  EXPECT_EQ(blocks.held_bytes(), 0);
}

TEST_F(ReusedResults, AreDroppedBeforeAnotherSizeIsTaken) {
  run({large});
  const Tensor other = blocks.make({DataType::uint8, {large + 1}});
  EXPECT_EQ(blocks.held_bytes(), 0);
}

TEST_F(ReusedResults, StayReleased) {
  std::vector<Tensor> results = run({large, large});
  results.pop_back();
  blocks.release();
  results.clear();
  EXPECT_EQ(blocks.held_bytes(), 0);
}

TEST_F(ReusedResults, CountAgainstTheMeterAsNewOnesDo) {
  // A meter may count the small blocks of the bookkeeping too.
  constexpr double slack = 4096;
  run({large, large});
  Limits limits;
  limits.total_bytes = large;
  const Meter meter(limits);
  const auto taken = [&] { return static_cast<double>(meter.taken()); };
  Tensor first = blocks.make({DataType::uint8, {large}});
  EXPECT_NEAR(taken(), large, slack);
  EXPECT_THROW(blocks.make({DataType::uint8, {large}}), OverLimit);
  first = {};
  EXPECT_NEAR(taken(), 0, slack);
  EXPECT_EQ(blocks.held_bytes(), 2 * large);
  blocks.release();
  EXPECT_NEAR(taken(), 0, slack);
}

TEST_F(ReusedResults, OutliveTheirSession) {
  Tensor result = ResultBlocks().make({DataType::uint8, {large}});
  std::ranges::fill(result.values<uint8_t>(), 7);
  EXPECT_EQ(result.values<uint8_t>().back(), 7);
}

TEST_F(ReusedResults, AreNeverSharedBetweenThreads) {
  std::vector<std::jthread> threads;
  for (uint8_t mark = 0; mark < 4; ++mark) {
    threads.emplace_back([this, mark] {
      for (int i = 0; i < 50; ++i) {
        Tensor result = run({large})[0];
        result.values<uint8_t>()[0] = mark;
        std::this_thread::yield();
        EXPECT_EQ(result.values<uint8_t>()[0], mark);
      }
    });
  }
}

}  // namespace
}  // namespace ulna::test

// What happens when memory or threads run out.

#include <atomic>

#include <ulna/ulna.hpp>

#include "base/thread_pool.hpp"
#include "heap.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

using testing::HasSubstr;

/// Calls the action with the heap running dry at its first allocation, and then at ever later ones,
/// until it gets through. Until then, each call must throw an Error of the kind `limit`.
void expect_only_limit_errors(FunctionRef<void()> action) {
  int failures = 0;
  for (size_t allowed = 0;; allowed += 1 + allowed / 16) {
    try {
      const HeapRation ration(allowed);
      action();
      break;
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::limit) << allowed << ": " << error.what();
      ++failures;
    }
  }
  EXPECT_GT(failures, 0);
}

class Exhaustion : public testing::Test {
 protected:
  Model model = Model::from_file(ULNA_EXAMPLES "/digits/digits.onnx");
  Runtime runtime;
  SessionOptions options{.threads = 3};
  Tensor image = Random(0).tensor({DataType::float32, {1, 1, 28, 28}});
  Tensor expected = Runtime().load(model).run({{"image", image}})[0];
};

TEST_F(Exhaustion, StartingARuntime) {
  expect_only_limit_errors([] { const Runtime started; });
}

TEST_F(Exhaustion, LoadingPlanningAndRunning) {
  Tensor result;
  expect_only_limit_errors([&] {
    result = runtime.load(model, options).run({{"image", image}})[0];
  });
  EXPECT_TRUE(agree(result, expected, 0));
}

TEST_F(Exhaustion, ASessionRunsOnAfterEachFailure) {
  Session session = runtime.load(model, options);
  Tensor result;
  expect_only_limit_errors([&] { result = session.run({{"image", image}})[0]; });
  EXPECT_TRUE(agree(result, expected, 0));
  expect_only_limit_errors([&] { session.placement(); });
  expect_only_limit_errors([&] { session.outline(); });
  expect_only_limit_errors([&] { session.clone(); });
}

TEST_F(Exhaustion, QueuedRuns) {
  Session session = runtime.load(model, options);
  Tensor result;
  expect_only_limit_errors([&] { result = session.run_async({{"image", image}}).get()[0]; });
  EXPECT_TRUE(agree(result, expected, 0));
}

TEST(PoolTasks, WhatOneThrowsOnAWorkerReachesTheCaller) {
  ThreadPool pool(3);
  std::atomic<int> done = 0;
  const auto failing = [](int64_t, int) { throw Error(ErrorKind::limit, "no room"); };
  for (int job = 0; job < 100; ++job) {
    EXPECT_THAT(error_of([&] { pool.run(30, failing); }), HasSubstr("no room"));
    pool.run(30, [&](int64_t, int) { ++done; });
  }
  EXPECT_EQ(done, 3000);
}

}  // namespace
}  // namespace ulna::test

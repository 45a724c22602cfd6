// Requests whose shapes change: what is kept of their plans and arenas, and who waits for whom.

#include <atomic>
#include <cstring>
#include <future>
#include <latch>

#include "embedding/models.hpp"

namespace ulna::test {
namespace {

/// From "x", [rows, 16], through a custom operator that copies it and through some Softmaxes. The
/// first callback comes while it is planned and the second while it runs; both get the rows.
Model model_with_hooks(const std::function<void(int64_t)>& planning,
                       const std::function<void(int64_t)>& running, bool adds_noise = false) {
  auto is_built = std::make_shared<bool>(false);
  const auto infer = [=](std::span<const TensorType> inputs, const AttributeMap&) {
    if (*is_built) {
      planning(inputs[0].shape[0]);
    }
    return std::vector{inputs[0]};
  };
  const auto run = [=](std::span<const TensorView> inputs,
                       std::span<const MutableTensorView> outputs, const AttributeMap&) {
    running(inputs[0].shape[0]);
    std::memcpy(outputs[0].data, inputs[0].data, inputs[0].shape.count() * sizeof(float));
  };
  GraphBuilder graph({.custom_operators = {{"test.Hook", {infer, run}}}});
  auto x = graph.op("test.Hook", {graph.input("x", {DataType::float32, {3, 16}}, {}, {0})});
  if (adds_noise) {
    x = graph.op("Add", {x, graph.op("RandomUniformLike", {x}, {{"seed", 1.0}})});
  }
  graph.output("y", graph.softmax(graph.softmax(x)));
  Model model = graph.build();
  *is_built = true;
  return model;
}

void ignore_rows(int64_t) {}

Tensor run_rows(Session& session, int64_t rows, const RunOptions& options = {}) {
  return session.run({{"x", dense_input(rows)}}, options)[0];
}

bool plans_for(Session& session, int64_t rows) {
  Profile profile;
  run_rows(session, rows, {.profile = &profile});
  return profile.events[0].backend == "planner" && profile.events[0].op == "planning";
}

size_t arena_held(const Session& session) {
  const MemoryUsage usage = session.memory();
  return usage.held_bytes - usage.weight_bytes - usage.plan_bytes;
}

/// Holds up whatever calls it with `rows`, until it is opened.
struct Gate {
  void pass(int64_t given) {
    if (given == rows && !was_reached.exchange(true)) {
      reached.count_down();
      opened.wait();
    }
  }

  static constexpr int64_t rows = 100;
  std::atomic<bool> was_reached = false;
  std::latch reached{1};
  std::latch opened{1};
};

TEST(Traffic, PlanningIsInTheProfileOfANewShapeOnly) {
  Session session = Runtime().load(dense_model());
  EXPECT_TRUE(plans_for(session, 5));
  EXPECT_FALSE(plans_for(session, 5));
}

TEST(Traffic, ShapesThatNeverRepeatLeaveLittleAndPushOutNoneThatDo) {
  constexpr size_t capacity = 1 << 20;
  Session session = Runtime().load(dense_model(), {.threads = 1, .plan_cache_bytes = capacity});
  run_rows(session, 1);
  run_rows(session, 1);
  for (int64_t rows = 2; rows < 400; ++rows) {
    run_rows(session, rows);
  }
  EXPECT_LT(session.memory().plan_bytes, capacity / 8);
  EXPECT_FALSE(plans_for(session, 1));

  // One that comes back is then kept too.
  EXPECT_TRUE(plans_for(session, 2));
  for (int64_t rows = 400; rows < 500; ++rows) {
    run_rows(session, rows);
  }
  EXPECT_FALSE(plans_for(session, 2));
}

TEST(Traffic, PlansStayWithinTheCacheAndTheBudget) {
  constexpr size_t room = 64 << 10;
  for (const SessionOptions& options :
       {SessionOptions{.memory_budget = room}, SessionOptions{.plan_cache_bytes = room}}) {
    Session session = Runtime().load(dense_model(), options);
    for (int64_t rows = 1; rows < 100; ++rows) {
      run_rows(session, rows);
      run_rows(session, rows);
    }
    const MemoryUsage usage = session.memory();
    EXPECT_GT(usage.plan_bytes, room / 2);
    EXPECT_LE(usage.plan_bytes + (options.memory_budget ? usage.arena_bytes : 0), room);
  }
}

TEST(Traffic, WithNoCacheTheLastShapeIsStillWarm) {
  Session session = Runtime().load(dense_model(), {.plan_cache_bytes = 0});
  for (const int64_t rows : {1, 2, 3, 1}) {
    EXPECT_TRUE(plans_for(session, rows));
    EXPECT_FALSE(plans_for(session, rows));
  }
}

TEST(Traffic, ARequestDoesNotWaitForAnothersPlanning) {
  Gate gate;
  Session session =
      Runtime().load(model_with_hooks([&](int64_t rows) { gate.pass(rows); }, ignore_rows));
  auto slow = std::async(std::launch::async, [&] { return run_rows(session, Gate::rows); });
  gate.reached.wait();
  EXPECT_EQ(run_rows(session, 7).shape()[0], 7);

  // One that needs the same plan does wait, but can be stopped.
  std::stop_source stop;
  auto same = std::async(std::launch::async, [&] {
    return kind_of_error([&] { run_rows(session, Gate::rows, {stop.get_token()}); });
  });
  EXPECT_EQ(same.wait_for(std::chrono::milliseconds(30)), std::future_status::timeout);
  stop.request_stop();
  EXPECT_EQ(same.get(), ErrorKind::cancelled);
  gate.opened.count_down();
  EXPECT_EQ(slow.get().shape()[0], Gate::rows);
}

TEST(Traffic, ConcurrentFirstRunsPackEachWeightOnce) {
  Session serial = Runtime().load(cnn_model());
  Session shared = Runtime().load(cnn_model());
  std::vector<std::future<Results>> runs;
  for (int64_t count = 1; count <= 4; ++count) {
    runs.push_back(std::async(std::launch::async, [&, count] {
      return shared.run({{"image", cnn_input(count)}});
    }));
  }
  for (int64_t count = 1; count <= 4; ++count) {
    EXPECT_TRUE(agree(runs[count - 1].get()[0], serial.run({{"image", cnn_input(count)}})[0], 0));
  }
  EXPECT_EQ(shared.memory().weight_bytes, serial.memory().weight_bytes);
}

TEST(Traffic, AStopEndsPlanningAndKeepsNoPlan) {
  std::stop_source stop;
  const auto stop_at_nine = [&](int64_t rows) {
    if (rows == 9) {
      stop.request_stop();
    }
  };
  Session session = Runtime().load(model_with_hooks(stop_at_nine, ignore_rows));
  EXPECT_EQ(kind_of_error([&] { run_rows(session, 9, {stop.get_token()}); }), ErrorKind::cancelled);
  EXPECT_TRUE(plans_for(session, 9));
}

TEST(Traffic, AStopEndsLoadingButNotLaterRuns) {
  std::stop_source stop;
  const Model model = model_that_calls([](float) {});
  Session session = Runtime().load(model, {.stop = stop.get_token()});
  stop.request_stop();
  EXPECT_EQ(kind_of_error([&] { Runtime().load(model, {.stop = stop.get_token()}); }),
            ErrorKind::cancelled);
  Session clone = session.clone();
  EXPECT_TRUE(agree(run_rows(clone, 3), run_rows(session, 3), 0));
}

TEST(Traffic, RandomNumbersNeedNoTurnsAndSerialRunsRepeat) {
  Gate gate;
  const Model model = model_with_hooks(
      ignore_rows, [&](int64_t rows) { gate.pass(rows); }, true);
  Session session = Runtime().load(model);
  const Tensor first = run_rows(session, 2);
  const Tensor second = run_rows(session, 2);
  EXPECT_FALSE(agree(first, second, 0));
  session.reset_state();
  EXPECT_TRUE(agree(run_rows(session, 2), first, 0));
  EXPECT_TRUE(agree(run_rows(session, 2), second, 0));

  auto slow = std::async(std::launch::async, [&] { run_rows(session, Gate::rows); });
  gate.reached.wait();
  EXPECT_FALSE(agree(run_rows(session, 2), second, 0));
  gate.opened.count_down();
}

TEST(Traffic, AnArenaShrinksAfterSmallRequestsUnlessItWasAcquired) {
  constexpr int64_t many_rows = 20'000;
  for (const bool is_acquired : {false, true}) {
    Session session = Runtime().load(model_with_hooks(ignore_rows, ignore_rows));
    run_rows(session, many_rows);
    if (is_acquired) {
      session.acquire();
    }
    const size_t large = session.memory().arena_bytes;
    run_rows(session, 1);
    EXPECT_GE(arena_held(session), large);
    for (int i = 0; i < 100; ++i) {
      run_rows(session, 1);
    }
    EXPECT_EQ(arena_held(session), is_acquired ? large : session.memory().arena_bytes);
    session.release();
    EXPECT_EQ(arena_held(session), 0);
  }
}

TEST(Traffic, TheArenaOfABurstGoesWhenNoCallWantsIt) {
  constexpr int64_t many_rows = 20'000;
  std::latch both_running(2);
  const auto meet = [&](int64_t rows) {
    if (rows == many_rows) {
      both_running.arrive_and_wait();
    }
  };
  Session session = Runtime().load(model_with_hooks(ignore_rows, meet));
  auto other = std::async(std::launch::async, [&] { return run_rows(session, many_rows); });
  // The session would keep the block of a result that had been freed.
  const Tensor results[] = {run_rows(session, many_rows), other.get()};
  EXPECT_EQ(arena_held(session), 2 * session.memory().arena_bytes);
  for (int i = 0; i < 100; ++i) {
    run_rows(session, 1);
  }
  EXPECT_EQ(arena_held(session), session.memory().arena_bytes);
}

}  // namespace
}  // namespace ulna::test

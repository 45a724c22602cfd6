#include <atomic>
#include <latch>
#include <thread>

#include "embedding/models.hpp"
#include "memory/device_memory.hpp"

namespace ulna::test {
namespace {

using namespace std::chrono_literals;

void on_threads(int count, const std::function<void(int)>& action) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back(action, i);
  }
}

/// A model and the bytes that a serial run gives.
struct Job {
  Job(Model model, const char* name, const Tensor& input)
      : model(std::move(model)),
        name(name),
        input(input),
        expected(Runtime().load(this->model, {.threads = 2}).run({{name, input}})[0]) {}

  void check(Session& session) const {
    EXPECT_TRUE(agree(session.run({{name, input}})[0], expected, 0));
  }

  Model model;
  const char* name;
  Tensor input;
  Tensor expected;
};

class Concurrency : public testing::Test {
 protected:
  std::vector<Job> jobs{{cnn_model(), "image", cnn_input(8)},
                        {dense_model(), "x", dense_input(40)},
                        {cnn_model(), "image", cnn_input(3)}};
  Runtime runtime;
};

TEST_F(Concurrency, SessionsOnOnePoolRunSideBySide) {
  on_threads(3, [&](int index) {
    Session session = runtime.load(jobs[index].model, {.threads = 2});
    for (int i = 0; i < 20; ++i) {
      jobs[index].check(session);
    }
  });
}

TEST_F(Concurrency, EightThreadsEachMakeAndDestroyRuntimes) {
  on_threads(8, [&](int index) {
    for (int i = 0; i < 3; ++i) {
      Session session = Runtime().load(jobs[index % 3].model, {.threads = 2});
      jobs[index % 3].check(session);
    }
  });
}

TEST_F(Concurrency, ThreeSessionsAreCalledInTurn) {
  std::vector<Session> sessions;
  sessions.reserve(jobs.size());
  for (const Job& job : jobs) {
    sessions.push_back(runtime.load(job.model, {.threads = 2}));
  }
  for (size_t i = 0; i < 30; ++i) {
    jobs[i % 3].check(sessions[i % 3]);
  }
}

TEST_F(Concurrency, ThreadsThatSleepBetweenFramesWakeUp) {
  Session session = runtime.load(jobs[0].model, {.threads = 2});
  for (int frame = 0; frame < 3; ++frame) {
    std::this_thread::sleep_for(200ms);
    jobs[0].check(session);
  }
}

TEST_F(Concurrency, OneSessionTakesEveryCallFromManyThreads) {
  Session session = runtime.load(jobs[0].model, {.threads = 2});
  on_threads(6, [&](int index) {
    const Job& job = jobs[index % 2 == 0 ? 0 : 2];
    for (int i = 0; i < 4; ++i) {
      job.check(session);
      Session clone = session.clone();
      job.check(clone);
      EXPECT_TRUE(agree(session.run_async({{job.name, job.input}}).get()[0], job.expected, 0));
      EXPECT_FALSE(session.placement().empty());
      session.release();
    }
  });
}

/// ThreadSanitizer cannot see the standard library count an exception's owners. It would report a
/// race if the queue's thread were the last, so the future stays one until the error has been read.
std::optional<ErrorKind> kind_of_failure(const std::shared_future<Results>& future) {
  return kind_of_error([&] { future.get(); });
}

/// Its first run holds the runtime's one queue thread until the test opens the gate.
class Queue : public testing::Test {
 protected:
  /// The tag is what `order` will hold for the run.
  std::future<Results> submit(float tag, const RunOptions& options = {}) {
    Tensor x = dense_input();
    x.values<float>()[0] = tag;
    return session.run_async({{"x", x}}, options);
  }

  std::future<Results> hold(const RunOptions& options = {}) {
    std::future<Results> future = submit(0, options);
    entered.wait();
    return future;
  }

  void on_run(float tag) {
    if (tag == 0) {
      entered.count_down();
      gate.wait();
    } else {
      order.push_back(tag);
    }
  }

  static constexpr int length = 9;
  std::latch entered{1};
  std::latch gate{1};
  std::vector<float> order;
  Runtime runtime{{.async_queue_length = length}};
  Session session = runtime.load(model_that_calls([this](float tag) { on_run(tag); }));
};

TEST_F(Queue, HighPriorityGoesFirstAndStarvesNothing) {
  std::vector<std::future<Results>> futures;
  futures.push_back(hold());
  futures.push_back(submit(1, {.priority = Priority::low}));
  for (int i = 0; i < length - 1; ++i) {
    futures.push_back(submit(3, {.priority = Priority::high}));
  }
  gate.count_down();
  for (std::future<Results>& future : futures) {
    future.get();
  }
  EXPECT_THAT(order, ElementsAre(3, 3, 3, 1, 3, 3, 3, 3, 3));
}

TEST_F(Queue, ACallWaitsWhileItIsFull) {
  hold();
  for (int i = 0; i < length; ++i) {
    submit(1);
  }
  auto one_more = std::async(std::launch::async, [&] { return submit(2); });
  EXPECT_EQ(one_more.wait_for(50ms), std::future_status::timeout);
  gate.count_down();
  EXPECT_EQ(one_more.get().get()[0].values<float>()[0], -2);
}

TEST_F(Queue, RunsAreCancelledWhileTheyWaitAndWhileTheyRun) {
  std::stop_source stop;
  std::future<Results> running = hold({.stop = stop.get_token()});
  std::future<Results> waiting = submit(1, {.stop = stop.get_token()});
  stop.request_stop();
  gate.count_down();
  EXPECT_EQ(kind_of_failure(running.share()), ErrorKind::cancelled);
  EXPECT_EQ(kind_of_failure(waiting.share()), ErrorKind::cancelled);
  submit(2).get();
  EXPECT_THAT(order, ElementsAre(2));
}

TEST_F(Queue, ASessionWaitsForItsRunsBeforeItGoes) {
  std::future<Results> future = submit(5);
  { const Session gone = std::move(session); }
  EXPECT_EQ(future.wait_for(0s), std::future_status::ready);
  EXPECT_EQ(future.get()["y"].values<float>()[0], -5);
}

/// A float on a device, whose memory comes late.
struct LateTwo final : DeviceMemory {
  const void* device() const override { return this; }
  TensorType type() const override { return {DataType::float32, {1}}; }
  std::optional<std::string> obstacle() const override {
    return has_memory ? std::nullopt : std::optional("has no memory");
  }
  bool overlaps(const DeviceMemory&) const override { return false; }
  void adopt(const TensorInfo&, const TensorType&) override {}
  void read(void* host) const override { *static_cast<float*>(host) = 2; }
  void write(const void*) override {}

  bool has_memory = false;
};

TEST_F(Queue, CopiesHostInputsBesideADeviceTensorThatIsNotReadyYet) {
  LateTwo two;
  GraphBuilder graph;
  const auto a = graph.input("a", two.type());
  graph.output("sum", graph.add(a, graph.input("b", two.type())));
  Session adder = runtime.load(graph.build());
  Input late("a", TensorView());
  late.device = &two;
  float b[] = {1};

  hold();
  std::future<Results> sum = adder.run_async({late, {"b", {b, {1}}}});
  b[0] = 100;
  two.has_memory = true;
  gate.count_down();
  EXPECT_EQ(sum.get()[0].values<float>()[0], 3);
}

TEST_F(Queue, WritesIntoTheCallersMemoryAndKeepsErrorsInTheFuture) {
  const Tensor x = dense_input();
  Tensor y(x.dtype(), x.shape());
  session.run_async({{"x", x}}, {{"y", y}}).get();
  EXPECT_EQ(y.values<float>()[5], -x.values<float>()[5]);
  EXPECT_EQ(kind_of_failure(session.run_async({{"z", x}})), ErrorKind::invalid_input);
}

}  // namespace
}  // namespace ulna::test

#include <atomic>
#include <cstring>
#include <thread>

#include <ulna/ulna.hpp>

#include "backends/opencl/storage.hpp"
#include "opencl/harness.hpp"

// Runs that are replayed from command buffers.

namespace ulna::test {
namespace {

/// Stands between Ulna and the driver's functions for command buffers, to count and to fail calls.
class CommandBufferSpy {
 public:
  CommandBufferSpy() {
    made = living = replays = 0;
    record_status = replay_status = event_status = CL_SUCCESS;
    real = opencl::api();
    table().clGetExtensionFunctionAddressForPlatform = find;
    table().clGetEventInfo = event_info;
  }
  CommandBufferSpy(const CommandBufferSpy&) = delete;
  ~CommandBufferSpy() { table() = real; }

  static inline std::atomic<int> made, living, replays;
  static inline cl_int record_status, replay_status, event_status;

 private:
  static opencl::Api& table() { return const_cast<opencl::Api&>(opencl::api()); }

  template <class Result, class... Args>
  static Result call(const char* name, Args... args) {
    return reinterpret_cast<Result (*)(Args...)>(
        real.clGetExtensionFunctionAddressForPlatform(platform, name))(args...);
  }

  static void* create(cl_uint count, void* queues, void* properties, cl_int* status) {
    ++made;
    ++living;
    return call<void*>("clCreateCommandBufferKHR", count, queues, properties, status);
  }

  static cl_int finalize(void* buffer) {
    return record_status != CL_SUCCESS ? record_status
                                       : call<cl_int>("clFinalizeCommandBufferKHR", buffer);
  }

  static cl_int enqueue(cl_uint count, void* queues, void* buffer, cl_uint wait_count, void* waits,
                        cl_event* event) {
    if (replay_status != CL_SUCCESS) {
      return replay_status;
    }
    // PoCL may refuse for a moment, which would make the counts vary.
    cl_int status = CL_INVALID_OPERATION;
    for (int tries = 0; status == CL_INVALID_OPERATION && tries < 1000; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(std::min(tries, 1)));
      status = call<cl_int>("clEnqueueCommandBufferKHR", count, queues, buffer, wait_count, waits,
                            event);
    }
    replays += status == CL_SUCCESS ? 1 : 0;
    last_replay = *event;
    return status;
  }

  static cl_int release(void* buffer) {
    --living;
    return call<cl_int>("clReleaseCommandBufferKHR", buffer);
  }

  static void* find(cl_platform_id asked, const char* name) {
    platform = asked;
    const std::pair<std::string_view, void*> own[] = {
        {"clCreateCommandBufferKHR", reinterpret_cast<void*>(create)},
        {"clFinalizeCommandBufferKHR", reinterpret_cast<void*>(finalize)},
        {"clEnqueueCommandBufferKHR", reinterpret_cast<void*>(enqueue)},
        {"clReleaseCommandBufferKHR", reinterpret_cast<void*>(release)}};
    for (const auto& [own_name, function] : own) {
      if (own_name == name) {
        return function;
      }
    }
    return real.clGetExtensionFunctionAddressForPlatform(asked, name);
  }

  static cl_int event_info(cl_event event, cl_event_info what, size_t size, void* value,
                           size_t* written) {
    const cl_int status = real.clGetEventInfo(event, what, size, value, written);
    if (event_status != CL_SUCCESS && event == last_replay) {
      *static_cast<cl_int*>(value) = std::exchange(event_status, CL_SUCCESS);
    }
    return status;
  }

  static inline opencl::Api real;
  static inline std::atomic<cl_platform_id> platform;
  static inline std::atomic<cl_event> last_replay;
};

using Spy = CommandBufferSpy;

class OpenclReplays : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_extension("cl_khr_command_buffer")) {
      GTEST_SKIP() << "the driver has no command buffers";
    }
  }

  void TearDown() override { EXPECT_EQ(Spy::living, 0); }

  Session load() const {
    static const auto& shared = *new Runtime({.opencl_context = &phone_context()});
    return load(shared);
  }

  Session load(const Runtime& runtime) const {
    return runtime.load(model, {.backends = {"opencl"}, .fallback = false, .cache_dir = ""});
  }

  /// Each is new, so that a stale result is wrong.
  Tensor next_image() { return Random(seed++).tensor({DataType::float32, {1, 1, 28, 28}}, 0, 1); }

  void run_from_the_host(Session& session, int times) {
    for (int i = 0; i < times; ++i) {
      const Tensor image = next_image();
      EXPECT_TRUE(agree(session.run({{"image", image}})[0], on_cpu.run({{"image", image}})[0]));
    }
  }

  void run_on_the_device(Session& session, opencl::Tensor& input, opencl::Tensor& output) {
    const Tensor image = next_image();
    std::memcpy(opencl::ScopedMapping(input).view().data, image.data(), image.byte_size());
    session.run({{"image", input}}, {{"probabilities", output}});
    EXPECT_TRUE(agree(opencl::ScopedMapping(output).view(), on_cpu.run({{"image", image}})[0]));
  }

  opencl::Tensor new_input() const {
    opencl::Tensor input(phone_context(), {"", DataType::float32, {1, 1, 28, 28}, true, {}});
    input.allocator().allocate();
    return input;
  }

  Spy spy;
  Model model = Model::from_file(ULNA_EXAMPLES "/digits/digits.onnx");
  Session on_cpu = Runtime().load(model);
  std::atomic<unsigned> seed = 0;
};

TEST_F(OpenclReplays, BeginWithTheSecondRunAndLeaveProfilesAlone) {
  Session session = load();
  run_from_the_host(session, 1);
  EXPECT_EQ(Spy::made, 0);
  run_from_the_host(session, 3);
  EXPECT_EQ(Spy::replays, 3);

  Profile profile;
  session.run({{"image", next_image()}}, {.profile = &profile});
  EXPECT_GE(profile.events.size(), 4);
  EXPECT_EQ(Spy::replays, 3);
  run_from_the_host(session, 1);
  EXPECT_EQ(Spy::replays, 4);
  EXPECT_EQ(Spy::made, 1);
}

TEST_F(OpenclReplays, EachSetOfTensorsHasARecordingThatGoesWithThem) {
  Session session = load();
  opencl::Tensor frames[] = {new_input(), new_input()};
  opencl::Tensor results[] = {opencl::Tensor(phone_context()), opencl::Tensor(phone_context())};
  for (int run = 0; run < 12; ++run) {
    run_on_the_device(session, frames[run % 2], results[run / 2 % 2]);
  }
  EXPECT_EQ(Spy::living, 4);
  EXPECT_EQ(Spy::replays, 8);

  frames[0].allocator().free();
  EXPECT_EQ(Spy::living, 2);
  frames[0].allocator().allocate();  // The driver may well give the same handle again.
  run_on_the_device(session, frames[0], results[0]);
  EXPECT_EQ(Spy::replays, 8);
  session.release();
  EXPECT_EQ(Spy::living, 0);
}

TEST_F(OpenclReplays, RecordingsAreFewAndNoneIsMadeForTensorsThatComeOnce) {
  Session session = load();
  opencl::Tensor result(phone_context());
  for (int run = 0; run < 3; ++run) {
    opencl::Tensor frame = new_input();
    run_on_the_device(session, frame, result);
  }
  EXPECT_EQ(Spy::made, 0);
  std::vector<opencl::Tensor> frames;
  while (frames.size() < 10) {
    run_on_the_device(session, frames.emplace_back(new_input()), result);
    run_on_the_device(session, frames.back(), result);
  }
  EXPECT_EQ(Spy::made, 10);
  EXPECT_EQ(Spy::living, 8);
}

TEST_F(OpenclReplays, ARecordingGoesBeforeTheApplicationsArena) {
  struct Arenas : Allocator {
    void* allocate(size_t bytes, size_t /*alignment*/) override {
      return opencl::api().clCreateBuffer(phone_context().handle(), 0, bytes, nullptr, nullptr);
    }
    void deallocate(void* memory, size_t /*bytes*/) noexcept override {
      recordings_left.push_back(Spy::living);
      opencl::api().clReleaseMemObject(static_cast<cl_mem>(memory));
    }
    std::vector<int> recordings_left;
  };
  const auto arenas = std::make_shared<Arenas>();
  RuntimeOptions options{.opencl_context = &phone_context()};
  options.allocators["opencl"] = arenas;
  Session session = load(Runtime(options));
  run_from_the_host(session, 2);
  EXPECT_EQ(Spy::living, 1);
  session.release();
  EXPECT_THAT(arenas->recordings_left, testing::ElementsAre(0));
}

TEST_F(OpenclReplays, ThreadsShareASessionWhoseBuffersComeAndGo) {
  Session session = load();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 4; ++round) {
        opencl::Tensor frame = new_input();
        opencl::Tensor result(phone_context());
        for (int run = 0; run < 6; ++run) {
          run_on_the_device(session, frame, result);
          run_from_the_host(session, 1);
        }
        session.release();
        session.acquire();
      }
    });
  }
  threads.clear();
  EXPECT_GT(Spy::replays, 0);
}

TEST_F(OpenclReplays, KernelsAreLaunchedSinglyWhereTheDriverRefuses) {
  Session session = load();
  Spy::replay_status = CL_INVALID_OPERATION;
  run_from_the_host(session, 3);
  Spy::replay_status = CL_SUCCESS;
  run_from_the_host(session, 1);
  EXPECT_EQ(Spy::replays, 1);

  session = load();
  Spy::record_status = CL_OUT_OF_RESOURCES;
  run_from_the_host(session, 4);
  EXPECT_EQ(Spy::made, 2);
  EXPECT_EQ(Spy::replays, 1);
}

TEST_F(OpenclReplays, AFailedReplayFailsItsRunAndLaterOnesDoWithout) {
  for (cl_int* status : {&Spy::replay_status, &Spy::event_status}) {
    Session session = load();
    run_from_the_host(session, 1);
    *status = CL_OUT_OF_RESOURCES;
    EXPECT_THAT(error_of([&] { run_from_the_host(session, 1); }),
                testing::HasSubstr("the device is out of resources"));
    *status = CL_SUCCESS;
    const int replays = Spy::replays;
    run_from_the_host(session, 3);
    EXPECT_EQ(Spy::replays, replays);
  }
}

}  // namespace
}  // namespace ulna::test

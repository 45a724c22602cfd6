#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include <ulna/ulna.hpp>

#include "backends/opencl/storage.hpp"
#include "backends/opencl/tuner.hpp"
#include "builder/builder.hpp"
#include "opencl/harness.hpp"

// A driver that accepts a command, and then fails to carry it out.

namespace ulna::test {
namespace {

/// While it lives, one command has a failed event, as on Mesa: the others run, and clFinish
/// succeeds. Only where the device's `finish_reports_failures`, a kernel's fails clFinish instead.
class FaultyDriver {
 public:
  static constexpr int every_kernel = -1;

  /// `victim` counts the commands from 0.
  explicit FaultyDriver(int victim) : victim_(victim) {
    current = this;
    opencl::Api& api = table();
    api.clEnqueueNDRangeKernel = launch;
    api.clEnqueueReadBuffer = enqueue<&opencl::Api::clEnqueueReadBuffer>;
    api.clEnqueueWriteBuffer = enqueue<&opencl::Api::clEnqueueWriteBuffer>;
    api.clEnqueueFillBuffer = enqueue<&opencl::Api::clEnqueueFillBuffer>;
    api.clEnqueueUnmapMemObject = enqueue<&opencl::Api::clEnqueueUnmapMemObject>;
    api.clEnqueueMapBuffer = map;
    api.clGetEventInfo = event_info;
    api.clFinish = finish;
    // A phone would replay the kernels, whose failures replay_test.cpp has.
    api.clGetExtensionFunctionAddressForPlatform = [](auto...) -> void* { return nullptr; };
  }
  FaultyDriver(const FaultyDriver&) = delete;
  ~FaultyDriver() {
    table() = real_;
    current = nullptr;
  }

  bool has_struck() const { return commands_ > victim_; }

 private:
  static opencl::Api& table() { return const_cast<opencl::Api&>(opencl::api()); }

  void note(const cl_event* event, bool is_kernel) {
    const bool fails = commands_++ == victim_ || (is_kernel && victim_ == every_kernel);
    if (event != nullptr) {
      // The driver may give a new event the address of an old one.
      std::erase(failed_, *event);
      failed_.insert(failed_.end(), fails ? 1 : 0, *event);
    }
    finish_fails_ |=
        fails && is_kernel && device_of(test_context())->traits().finish_reports_failures;
  }

  /// The event is the last argument.
  template <auto Function, class... Args>
  static cl_int enqueue(Args... args) {
    const cl_int status = (current->real_.*Function)(args...);
    current->note(std::get<sizeof...(Args) - 1>(std::tie(args...)), false);
    return status;
  }

  template <class... Args>
  static cl_int launch(Args... args) {
    const cl_int status = current->real_.clEnqueueNDRangeKernel(args...);
    current->note(std::get<sizeof...(Args) - 1>(std::tie(args...)), true);
    return status;
  }

  template <class... Args>
  static void* map(Args... args) {
    void* data = current->real_.clEnqueueMapBuffer(args...);
    current->note(std::get<sizeof...(Args) - 2>(std::tie(args...)), false);
    return data;
  }

  static cl_int event_info(cl_event event, cl_event_info what, size_t size, void* value,
                           size_t* written) {
    const cl_int status = current->real_.clGetEventInfo(event, what, size, value, written);
    if (std::ranges::count(current->failed_, event) > 0) {
      *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
    }
    return status;
  }

  static cl_int finish(cl_command_queue queue) {
    const cl_int status = current->real_.clFinish(queue);
    return std::exchange(current->finish_fails_, false) ? CL_OUT_OF_RESOURCES : status;
  }

  static inline FaultyDriver* current = nullptr;

  opencl::Api real_ = opencl::api();
  int victim_;
  int commands_ = 0;
  std::vector<cl_event> failed_;
  bool finish_fails_ = false;
};

/// Fails each of the action's commands in turn, and gives their number.
int fail_each_command(FunctionRef<void()> action) {
  for (int victim = 0;; ++victim) {
    const FaultyDriver driver(victim);
    const std::string error = error_of(action);
    if (!driver.has_struck()) {
      EXPECT_EQ(error, "no error");
      return victim;
    }
    EXPECT_THAT(error, testing::HasSubstr("the device is out of resources"))
        << "command " << victim;
  }
}

class OpenclFailures : public testing::Test {
 protected:
  Session load() const {
    return runtime.load(model, {.backends = {"opencl"}, .fallback = false, .cache_dir = ""});
  }

  Runtime runtime{{.opencl_context = &test_context()}};
  Model model = Model::from_file(ULNA_EXAMPLES "/digits/digits.onnx");
  Tensor image = Random(0).tensor({DataType::float32, {1, 1, 28, 28}}, 0, 1);
};

TEST_F(OpenclFailures, FailTheLoadOrTheRunAndTheNextOneWorks) {
  Session session = load();
  const Tensor expected = session.run({{"image", image}})[0];
  EXPECT_GE(fail_each_command([&] { session.run({{"image", image}}); }), 4);
  EXPECT_TRUE(agree(session.run({{"image", image}})[0], expected, 0));

  EXPECT_GE(fail_each_command([&] { load(); }), 2);  // It packs weights.
  Profile profile;
  EXPECT_GE(fail_each_command([&] { session.run({{"image", image}}, {.profile = &profile}); }), 4);
}

TEST_F(OpenclFailures, AFailedMapOrUnmapIsNoticedWhereTheElementsAreUsed) {
  Session on_device = load();
  Session on_host = runtime.load(model);
  for (Session* session : {&on_device, &on_host}) {
    const auto through_the_device = [&] {
      opencl::Tensor input(test_context(), session->inputs()[0]);
      input.allocator().allocate();
      std::memcpy(input.map(false).wait(), image.data(), image.byte_size());
      input.unmap();
      opencl::Tensor output(test_context());
      session->run({{"image", input}}, {{"probabilities", output}});
      output.map();
      output.unmap();
      output.map();
      // Nothing uses the elements after the last unmap, so here the test must ask.
      output.unmap();
      on_host.run({{"image", input}});
      static_cast<const opencl::Storage*>(Input("", output).device)->check_last_unmap();
    };
    EXPECT_GE(fail_each_command(through_the_device), 8);
  }
}

TEST_F(OpenclFailures, TuningDoesNotPassAsDone) {
  const opencl::Device& device = *device_of(test_context());
  opencl::Programs programs(device);
  WeightCache weights;
  const opencl::Target target{device, device.traits(), programs, {}, weights, Precision::fp32};
  Graph graph;
  graph.outputs = {
      reduce(op::ReduceKind::sum, graph.add_input({DataType::float32, {2, 8}}), {1}, true)};
  const std::vector<const Node*> nodes(graph.nodes.begin(), graph.nodes.end());
  const std::vector<int> readers = count_readers(graph);
  const opencl::JobBuilder builder({nodes, readers}, Boundary({nodes, readers}), target);

  opencl::Tuner tuner;
  bool has_tuned = false;
  const Tuning tuning{.is_on = true, .progress = [&](size_t, size_t) { has_tuned = true; }};
  {
    const FaultyDriver driver(FaultyDriver::every_kernel);
    EXPECT_THAT(error_of([&] { tuner.choose(builder, tuning); }),
                testing::HasSubstr("out of resources"));
  }
  has_tuned = false;
  tuner.choose(builder, tuning);
  EXPECT_TRUE(has_tuned);
}

}  // namespace
}  // namespace ulna::test

// Times a model on the opencl backend, with its tensors on the device. gpu_race.py drives it.
//
//   ulna_gpu MODEL [--fp16] [--tune] [--kernels | --once] [--tensors PREFIX]
//
// The model's shapes must be fixed. With --tensors, input i is read from the raw file PREFIX.in<i>,
// and output i is written to PREFIX.out<i>; otherwise the inputs are zeros. It prints its times as
// JSON, or with --kernels each kernel's time on the device. With --once it stops after the first
// result.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>

#include <ulna/opencl.hpp>
#include <ulna/ulna.hpp>

#include "base/error.hpp"
#include "base/function_ref.hpp"
#include "base/tensor.hpp"
#include "support/file_guard.hpp"

namespace ulna {
namespace {

struct Job {
  std::string model;
  std::string tensors;
  bool by_kernel = false;
  bool runs_once = false;
  SessionOptions options{.backends = {"opencl"}, .threads = 1, .fallback = false};
};

double milliseconds_of(FunctionRef<void()> action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// A model's inputs and outputs, on the device.
class Tensors {
 public:
  Tensors(const opencl::Context& context, const Model& model, std::string prefix)
      : prefix_(std::move(prefix)) {
    support::FileGuard guard;
    guard.reads(model.files());
    for (const TensorInfo& info : model.inputs()) {
      opencl::Tensor& tensor = held_.emplace_back(context, info);
      tensor.allocator().allocate();
      const opencl::ScopedMapping mapping(tensor);
      const auto bytes = static_cast<std::streamsize>(type_of(mapping.view()).byte_size());
      std::memset(mapping.view().data, 0, bytes);
      const std::string path = format("{}.in{}", prefix_, inputs.size());
      if (!prefix_.empty() &&
          !std::ifstream(path).read(static_cast<char*>(mapping.view().data), bytes)) {
        fail(ErrorKind::file, "cannot read {} bytes from {}", bytes, path);
      }
      guard.reads(path);
      inputs.emplace_back(info.name, tensor);
    }
    for (const TensorInfo& info : model.outputs()) {
      if (!prefix_.empty()) {
        guard.writes(format("{}.out{}", prefix_, outputs.size()));
      }
      outputs.emplace_back(info.name, held_.emplace_back(context));
    }
  }

  void save_outputs() {
    for (size_t i = 0; i < outputs.size() && !prefix_.empty(); ++i) {
      const opencl::ScopedMapping mapping(held_[inputs.size() + i]);
      const auto bytes = static_cast<std::streamsize>(type_of(mapping.view()).byte_size());
      std::ofstream(format("{}.out{}", prefix_, i))
          .write(static_cast<char*>(mapping.view().data), bytes);
    }
  }

  std::vector<Input> inputs;
  std::vector<Output> outputs;

 private:
  std::string prefix_;
  std::vector<opencl::Tensor> held_;
};

void time_runs(const Job& job) {
  std::optional<opencl::Context> context;
  const double driver = milliseconds_of([&] { context.emplace(); });
  const Runtime runtime({.opencl_context = &*context});
  std::optional<Session> session;
  std::optional<Model> model;
  std::optional<Tensors> tensors;
  const double first_result = milliseconds_of([&] {
    model = Model::from_file(job.model);
    session = runtime.load(*model, job.options);
    tensors.emplace(*context, *model, job.tensors);
    session->run(tensors->inputs, tensors->outputs);
  });

  // The first half of the runs warms the device's clocks up.
  std::vector<double> times{first_result};
  for (double total = 0; total < 500 && !job.runs_once; total += times.back()) {
    times.push_back(milliseconds_of([&] { session->run(tensors->inputs, tensors->outputs); }));
  }
  times.erase(times.begin(), times.begin() + std::ssize(times) / 2);
  tensors->save_outputs();
  std::printf(R"({"device": "%s", "driver_ms": %.1f, "first_result_ms": %.1f, "ms": %.4f})"
              "\n",
              runtime.device_spec().find("opencl")->device.c_str(), driver, first_result,
              median(times));
}

void time_each_kernel(const Job& job) {
  constexpr size_t runs = 15;
  const opencl::Context context;
  const Model model = Model::from_file(job.model);
  Session session = Runtime({.opencl_context = &context}).load(model, job.options);
  const Tensors tensors(context, model, job.tensors);
  Profile profile;
  for (size_t run = 0; run < runs; ++run) {
    session.run(tensors.inputs, tensors.outputs, {.profile = &profile});
  }
  const size_t kernels = profile.events.size() / runs;
  double total = 0;
  for (size_t i = 0; i < kernels; ++i) {
    std::vector<double> times;
    for (size_t run = 0; run < runs; ++run) {
      times.push_back(profile.events[run * kernels + i].duration /
                      std::chrono::duration<double, std::micro>(1));
    }
    const ProfileEvent& event = profile.events[i];
    std::printf("%8.1f  %s | %s\n", median(times), event.kernel.c_str(), event.layer.c_str());
    total += median(times);
  }
  std::printf("%8.1f  us in %zu kernels\n", total, kernels);
}

std::optional<Job> parse(std::span<char*> arguments) {
  Job job;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--fp16") {
      job.options.precision = Precision::fp16;
    } else if (argument == "--tune") {
      job.options.tune = true;
    } else if (argument == "--kernels") {
      job.by_kernel = true;
    } else if (argument == "--once") {
      job.runs_once = true;
    } else if (argument == "--tensors" && i + 1 < arguments.size()) {
      job.tensors = arguments[++i];
    } else if (job.model.empty() && !argument.starts_with('-')) {
      job.model = argument;
    } else {
      return std::nullopt;
    }
  }
  return job.model.empty() ? std::nullopt : std::optional(job);
}

}  // namespace
}  // namespace ulna

int main(int argc, char** argv) {
  try {
    const std::optional<ulna::Job> job = ulna::parse({argv + 1, argv + argc});
    if (!job) {
      std::fputs(
          "usage: ulna_gpu MODEL [--fp16] [--tune] [--kernels | --once] [--tensors PREFIX]\n",
          stderr);
      return 2;
    }
    (job->by_kernel ? ulna::time_each_kernel : ulna::time_runs)(*job);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

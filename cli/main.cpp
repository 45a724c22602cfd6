// The flags and the exit status. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <limits>
#include <memory>

#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "text.hpp"

namespace ulna::cli {
namespace {

enum ExitStatus { done = 0, refused = 1, wrong_usage = 2 };

constexpr const char* main_footer = R"(Examples:
  ulna run net.tflite cat.jpg --labels labels.txt
  ulna bench net.onnx --threads 2
  ulna run --help

Exit status: 0 done; 1 the model, an input or a device was refused; 2 wrong usage.)";

constexpr const char* run_footer =
    R"(A picture is stretched to the input's size, and given its layout, channels and type. Without
--mean and --scale, a float input gets pixel / 255, a uint8 input the pixel, and an int8 input
pixel - 128. With either, the other defaults to no change, and a quantised input gets the result
quantised.

Examples:
  ulna run net.tflite cat.jpg --labels labels.txt --top 3
  ulna run net.tflite cat.jpg --mean 127.5 --scale 1/127.5
  ulna run resnet.onnx cat.jpg --mean 123.7,116.3,103.5 --scale 1/58.4,1/57.1,1/57.4
  ulna run bert.onnx input_ids=ids.npy attention_mask=mask.npy --output results)";

constexpr const char* bench_footer =
    R"(An input without a file gets made-up values, and a batch of 1 if its batch is open.

Examples:
  ulna bench net.tflite --threads 1
  ulna bench detector.onnx --shape input=1x3x320x320 --runs 200 --json)";

constexpr const char* devices_footer = R"(Examples:
  ulna devices
  ULNA_CPU_ISA=portable ulna devices --json)";

CLI::Validator at_least(int lowest) {
  return CLI::Range(lowest, std::numeric_limits<int>::max()).description("");
}

/// A flag that may be repeated, with values that `parse` reads. It takes one argument each time,
/// so it cannot swallow the model or a file.
template <class T, class Parse>
CLI::Option* add_list(CLI::App& command, const std::string& flag, std::vector<T>& list, Parse parse,
                      const std::string& form, const std::string& help) {
  const auto read = [=, &list](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const std::optional<T> item = parse(text);
      if (!item) {
        throw CLI::ValidationError(flag, format("'{}' is not {}", text, form));
      }
      list.push_back(*item);
    }
  };
  return command.add_option_function<std::vector<std::string>>(flag, read, help)
      ->allow_extra_args(false);
}

void add_session_flags(CLI::App& command, SessionOptions& session) {
  command
      .add_option("--backend", session.backends, "Backends in order of preference (default: cpu)")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--threads", session.threads, "Threads (default: as many as may be used)")
      ->type_name("N")
      ->check(at_least(0));
  const auto set_precision = [&session](const std::string& name) {
    session.precision = name == "fp16" ? Precision::fp16 : Precision::fp32;
  };
  command
      .add_option_function<std::string>("--precision", set_precision,
                                        "fp32 (default), or fp16 where the device offers it")
      ->type_name("P")
      ->check(CLI::IsMember({"fp32", "fp16"}).description(""));
}

void add_gpu_flags(CLI::App& command, ModelJob& job) {
  command
      .add_option("--device", job.runtime.opencl_device,
                  "The opencl device, by number or a part of its name (default: the first GPU)")
      ->type_name("D");
  command.add_flag("--tune", job.session.tune, "Time the GPU's kernels, and keep the fastest");
  const auto set_cache = [&job](const std::string& folder) { job.session.cache_dir = folder; };
  command
      .add_option_function<std::string>(
          "--cache", set_cache, "Keep GPU programs and tuning here (default: ~/.cache/ulna)")
      ->type_name("DIR");
}

void add_input_flags(CLI::App& command, InputOptions& inputs) {
  command.add_option("inputs", inputs.files, ".npy arrays, or JPEG, PNG or BMP pictures")
      ->type_name("[NAME=]FILE");
  add_list(command, "--shape", inputs.shapes, parse_named_shape, "a shape like image=1x3x224x224",
           "The shape of an input with open dimensions")
      ->type_name("NAME=DIMS");
  const std::string number = "a number like 0.5 or 1/255";
  add_list(command, "--mean", inputs.normalization.mean, parse_fraction, number,
           "Subtracted from a picture's pixels, which run from 0 to 255")
      ->type_name("M|R,G,B")
      ->delimiter(',');
  add_list(command, "--scale", inputs.normalization.scale, parse_fraction, number,
           "Multiplies the pixels after that; may be a fraction like 1/255")
      ->type_name("S|R,G,B")
      ->delimiter(',');
}

void add_json_flag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print the result as JSON");
}

void add_job_flags(CLI::App& command, ModelJob& job) {
  command.add_option("model", job.model, "A .tflite or .onnx model")->type_name("FILE")->required();
  add_input_flags(command, job.inputs);
  add_session_flags(command, job.session);
  add_gpu_flags(command, job);
  add_json_flag(command, job.json);
}

void add_run(CLI::App& app) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Run a model on pictures or arrays");
  add_job_flags(command, options->job);
  command.add_option("--labels", options->labels, "Class names, one on each line")
      ->type_name("FILE");
  command.add_option("--top", options->top, "How many classes to list (default: 5)")
      ->type_name("K")
      ->check(at_least(1));
  const auto is_named = [](const std::string& path) { return path.empty() ? "name a folder" : ""; };
  command.add_option("--output", options->output_dir, "Write each output here as a .npy file")
      ->type_name("DIR")
      ->check(is_named);
  command.footer(run_footer)->callback([options] { run(*options); });
}

void add_bench(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& command = *app.add_subcommand("bench", "Measure a model's speed and memory");
  add_job_flags(command, options->job);
  command.add_option("--runs", options->runs, "Timed runs (default: a second's worth, at least 5)")
      ->type_name("N")
      ->check(at_least(1));
  command.footer(bench_footer)->callback([options] { bench(*options); });
}

void add_devices(CLI::App& app) {
  const auto json = std::make_shared<bool>(false);
  CLI::App& command = *app.add_subcommand("devices", "List the backends that start here");
  add_json_flag(command, *json);
  command.footer(devices_footer)->callback([json] { devices(*json); });
}

ExitStatus dispatch(int argc, char** argv) {
  CLI::App app("Runs TFLite and ONNX models.", "ulna");
  app.set_version_flag("--version", format("ulna {}", version()));
  app.footer(main_footer)->require_subcommand(0, 1);
  add_run(app);
  add_bench(app);
  add_devices(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? done : wrong_usage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return wrong_usage;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error(ErrorKind::file, format("cannot write the result: {}", std::strerror(errno)));
  }
  return done;
}

}  // namespace
}  // namespace ulna::cli

int main(int argc, char** argv) {
  using namespace ulna::cli;
  try {
    return dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    note("error: out of memory");
  } catch (const std::exception& error) {
    note(std::string("error: ") + error.what());
  }
  return refused;
}

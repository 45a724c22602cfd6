// The flags and the exit status. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <limits>
#include <memory>

#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "help.hpp"
#include "support/progress.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

enum ExitStatus { done = 0, refused = 1, wrong_usage = 2 };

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

CLI::Validator not_empty() {
  return {[](const std::string& path) { return path.empty() ? "name a file or folder" : ""; }, ""};
}

CLI::Option* add_precision_flag(CLI::App& command, const std::string& flag, Precision& precision,
                                const std::string& help) {
  const auto set = [&precision](const std::string& name) {
    precision = static_cast<Precision>(std::find(precisions.begin(), precisions.end(), name) -
                                       precisions.begin());
  };
  return command.add_option_function<std::string>(flag, set, help)
      ->type_name("P")
      ->check(CLI::IsMember(std::vector<std::string>(precisions.begin(), precisions.end()))
                  .description(""));
}

void add_plugin_flag(CLI::App& command, RuntimeOptions& runtime) {
  command.add_option("--plugin", runtime.plugins, "A plug-in backend, or a folder of them")
      ->type_name("PATH")
      ->check(not_empty())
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
  add_precision_flag(command, "--precision", session.precision,
                     "fp32 (default), or fp16 or bf16 where the device offers it");
  command.add_flag("!--no-fallback", session.fallback, "Refuse layers that --backend leaves");
}

CLI::Option* add_device_flag(CLI::App& command, RuntimeOptions& runtime) {
  return command
      .add_option("--device", runtime.opencl_device,
                  "The opencl device, by number or a part of its name (default: the first GPU)")
      ->type_name("D");
}

void add_gpu_flags(CLI::App& command, ModelJob& job) {
  add_device_flag(command, job.runtime);
  command.add_flag("--tune", job.session.tune, "Time the GPU's kernels, and keep the fastest");
  const auto set_cache = [&job](const std::string& folder) { job.session.cache_dir = folder; };
  command
      .add_option_function<std::string>(
          "--cache", set_cache, "Keep GPU programs and tuning here (default: ~/.cache/ulna)")
      ->type_name("DIR");
}

void add_input_flags(CLI::App& command, InputOptions& inputs) {
  command
      .add_option("inputs", inputs.files,
                  "JPEG, PNG or BMP pictures, WAV sounds, .npy or .raw arrays")
      ->type_name("[NAME=]FILE");
  command
      .add_option("--sample-rate", inputs.sample_rate,
                  "The model's, if it does not state it (default: 16000)")
      ->type_name("HZ")
      ->check(at_least(1));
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

void add_feedback_flag(CLI::App& command, InputOptions& inputs) {
  add_list(command, "--feedback", inputs.feedback, parse_feedback,
           "OUTPUT=INPUT, with one * on each side or on neither",
           "Make an output the input of the next run; a * on each side stands for any text")
      ->type_name("OUTPUT=INPUT");
}

/// Otherwise the flag's value would pass for a file.
void refuse_feedback_flag(CLI::App& command) {
  const auto refuse_it = [](const std::string& /*pair*/) {
    throw CLI::ValidationError("--feedback", "only run, bench and check take it");
  };
  command.add_option_function<std::string>("--feedback", refuse_it)->group("");
}

void add_json_flag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print the result as JSON");
}

enum class Ranges { refused, allowed };

void add_shape_flag(CLI::App& command, std::vector<NamedShape>& shapes, Ranges ranges) {
  const std::string form = "a shape like image=1x3x224x224";
  const std::string help = "The shape of an input, in place of the declared one";
  CLI::Option* flag = ranges == Ranges::allowed
                          ? add_list(command, "--shape", shapes, parse_ranged_shape,
                                     form + ", or with a range, ids=1x4..128",
                                     help + "; a size may be a range, FIRST..LAST[:STEP]")
                          : add_list(command, "--shape", shapes, parse_named_shape, form, help);
  flag->type_name("NAME=DIMS");
}

void add_job_flags(CLI::App& command, ModelJob& job, Ranges ranges = Ranges::refused) {
  command.add_option("model", job.model, "A .tflite, .onnx or .ulna model")
      ->type_name("FILE")
      ->required();
  command.add_option("--signature", job.reading.signature, "The TFLite signature to use")
      ->type_name("KEY");
  command.add_flag("!--ignore-prepared", job.reading.use_prepared,
                   "Use no GPU program or packed weights from a .ulna file");
  command.add_flag("--trust-programs", job.reading.trust_programs,
                   "Run the GPU programs in a .ulna file, which are code");
  command.add_flag("--map-file", job.reading.map_file,
                   "Map the model's file, which then must not change");
  add_shape_flag(command, job.inputs.shapes, ranges);
  add_session_flags(command, job.session);
  add_gpu_flags(command, job);
  add_plugin_flag(command, job.runtime);
  add_json_flag(command, job.json);
}

void add_run(CLI::App& app) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App& command = *app.add_subcommand("run", "Run a model on pictures, sounds or arrays");
  add_job_flags(command, flags->job);
  add_input_flags(command, flags->job.inputs);
  add_feedback_flag(command, flags->job.inputs);
  command
      .add_option("--labels", flags->labels, "Class names, one on each line (default: the model's)")
      ->type_name("FILE");
  command.add_option("--top", flags->top, "How many classes to list (default: 5)")
      ->type_name("K")
      ->check(at_least(1));
  command
      .add_option("--threshold", flags->threshold, "The lowest score of a detection (default: 0.5)")
      ->type_name("T");
  CLI::Option* output = command
                            .add_option("--output", flags->output_dir,
                                        "Write outputs as .npy here, and draw detections")
                            ->type_name("DIR")
                            ->check(not_empty());
  command.add_flag("--layers", flags->saves_layers, "Write every layer's results there too")
      ->needs(output);
  command.footer(run_footer)->callback([flags] { run(*flags); });
}

void add_bench(CLI::App& app) {
  const auto flags = std::make_shared<BenchFlags>();
  CLI::App& command = *app.add_subcommand("bench", "Measure a model's speed and memory");
  add_job_flags(command, flags->job, Ranges::allowed);
  add_input_flags(command, flags->job.inputs);
  add_feedback_flag(command, flags->job.inputs);
  command.add_option("--runs", flags->runs, "Timed runs (default: a second's worth, at least 5)")
      ->type_name("N")
      ->check(at_least(1));
  command.add_flag("--profile", flags->profile,
                   "List the slowest layers, and the time by operator");
  command.add_option("--trace", flags->trace, "Write one run as JSON for Perfetto")
      ->type_name("FILE")
      ->check(not_empty());
  command
      .add_option("--report", flags->report, "Write an HTML page of times, placement and memory")
      ->type_name("FILE")
      ->check(not_empty());
  command.footer(bench_footer)->callback([flags] { bench(*flags); });
}

void add_inspect(CLI::App& app) {
  const auto flags = std::make_shared<InspectFlags>();
  CLI::App& command = *app.add_subcommand("inspect", "Describe a model");
  add_job_flags(command, flags->job);
  CLI::Option* dot =
      command.add_flag("--dot", flags->dot, "Print the graph for Graphviz")->excludes("--json");
  command
      .add_flag("--optimized", flags->optimized, "With --dot: the steps that run, not the layers")
      ->needs(dot);
  refuse_feedback_flag(command);
  command.footer(inspect_footer)->callback([flags] { inspect(*flags); });
}

void add_check(CLI::App& app) {
  const auto job = std::make_shared<ModelJob>();
  CLI::App& command = *app.add_subcommand("check", "Tell whether a model runs, and where");
  add_job_flags(command, *job);
  add_input_flags(command, job->inputs);
  add_feedback_flag(command, job->inputs);
  command.footer(check_footer)->callback([job] { check(*job); });
}

void add_compare(CLI::App& app) {
  const auto flags = std::make_shared<CompareFlags>();
  CLI::App& command = *app.add_subcommand("compare", "Hold a model's results against others");
  add_job_flags(command, flags->job);
  add_input_flags(command, flags->job.inputs);
  CLI::Option* against = command.add_option("--against", flags->against, "The other backends")
                             ->type_name("A,B")
                             ->delimiter(',')
                             ->allow_extra_args(false);
  CLI::Option* precision =
      add_precision_flag(command, "--against-precision", flags->against_precision,
                         "The other precision (default: fp32)");
  command.add_option("--saved", flags->saved, "What `ulna run --output` wrote, in place of those")
      ->type_name("DIR")
      ->excludes(against, precision);
  command.add_option("--tolerance", flags->tolerance, "The relative L2 error that still agrees")
      ->type_name("T")
      ->check(CLI::NonNegativeNumber.description(""));
  refuse_feedback_flag(command);
  command.footer(compare_footer)->callback([flags] { compare(*flags); });
}

void add_convert(CLI::App& app) {
  const auto flags = std::make_shared<ConvertFlags>();
  CLI::App& command = *app.add_subcommand("convert", "Save a model as a .ulna file");
  add_job_flags(command, flags->job);
  command.add_option("file,-o,--output", flags->output, "Where to (default: beside the model)")
      ->type_name("FILE")
      ->check(not_empty());
  command.add_flag("--portable", flags->portable, "Leave out what is prepared for this machine");
  refuse_feedback_flag(command);
  command.footer(convert_footer)->callback([flags] { convert(*flags); });
}

void add_devices(CLI::App& app) {
  const auto job = std::make_shared<ModelJob>();
  CLI::App& command = *app.add_subcommand("devices", "List the backends that start here");
  add_plugin_flag(command, job->runtime);
  add_json_flag(command, job->json);
  CLI::Option* test =
      command.add_flag("--test")->description("Check and time a few kernels on the opencl device");
  add_device_flag(command, job->runtime)->needs(test);
  command.footer(devices_footer)->callback([job, test] {
    (test->count() > 0 ? test_device : devices)(job->runtime, job->json);
  });
}

ExitStatus dispatch(int argc, char** argv) {
  CLI::App app("Runs TFLite and ONNX models.", "ulna");
  app.set_version_flag("--version", format("ulna {}", version()));
  app.footer(main_footer)->require_subcommand(0, 1);
  add_run(app);
  add_bench(app);
  add_inspect(app);
  add_check(app);
  add_compare(app);
  add_convert(app);
  add_devices(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? done : wrong_usage;
  }
  hide_progress();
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

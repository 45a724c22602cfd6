// Arm NN's ExecuteNetwork, by its flags. docs/from-arm-nn.md lists the differences.

#include <CLI/CLI.hpp>

#include "execute.hpp"
#include "support/text.hpp"

namespace ulna::compat {
namespace {

void add_list(CLI::App& app, const char* flag, std::vector<std::string>& items, const char* help,
              char delimiter = ',') {
  const auto trim = [](const std::string& item) { return std::string(support::trim(item)); };
  app.add_option(flag, items, help)->delimiter(delimiter)->transform(trim);
}

void add_data_flags(CLI::App& app, Job& job) {
  add_list(app, "-i,--input-name", job.input_names, "Default: all, in the model's order");
  add_list(app, "-d,--input-tensor-data", job.input_files, "Text or .npy files. Default: zeros");
  add_list(app, "-s,--input-tensor-shape", job.input_shapes, "Such as 1,224,224,3:1,10", ':');
  app.add_flag("-q,--quantize-input", job.quantizes_inputs, "The files hold real values");
  add_list(app, "-o,--output-name", job.output_names, "Default: all, in the model's order");
  add_list(app, "-w,--write-outputs-to-file", job.output_files, "Text or .npy files");
  app.add_flag("-l,--dequantize-output", job.dequantizes_outputs, "Show real values");
  app.add_flag("-N,--do-not-print-output", job.is_quiet);
  add_list(app, "-C,--compare-output", job.expected_files, "Files that -w wrote");
  app.add_option("-B,--compare-output-with-backend", job.other_compute);
}

void add_run_flags(CLI::App& app, Job& job) {
  app.add_option("-m,--model-path", job.model, "A .tflite, .onnx, .armnn or .ulna model")
      ->required();
  add_list(app, "-c,--compute", job.compute, "CpuAcc, GpuAcc or CpuRef, in order of preference");
  app.get_option("-c")->required();
  app.add_option("-b,--dynamic-backends-path", job.plugin_folder, "A folder of Ulna's plug-ins");
  app.add_option("-I,--iterations", job.iterations)->check(CLI::PositiveNumber);
  app.add_option("-r,--threshold-time", job.threshold_ms, "Fail if a run takes more milliseconds");
  app.add_option("--number-of-threads", job.session.threads, "Default: as many as may be used");
  app.add_flag_callback("--fp16-turbo-mode", [&] { job.session.precision = Precision::fp16; });
  app.add_option_function<int>(
      "--tuning-level", [&](int level) { job.session.tune = level > 0; }, "Above 0, tune the GPU");
  app.add_option_function<std::string>(
      "--tuning-path",
      [&](const std::string& path) { job.session.cache_dir = path + ".ulna-cache"; },
      "Tuning and programs are kept in a folder beside this path");
  app.add_flag("-e,--event-based-profiling", job.profiles, "Print a trace for Perfetto");
  app.add_flag("-v,--visualize-optimized-model", job.draws, "Write a .dot file beside the model");
}

void add_flags_without_meaning(CLI::App& app) {
  CLI::App& group = *app.add_option_group("Accepted, but without a meaning here");
  for (const char* flag : {"--enable-fast-math", "--infer-output-shape", "--allow-expanded-dims",
                           "--import-inputs-if-aligned", "-R,--reuse-buffers"}) {
    group.add_flag(flag);
  }
  for (const char* flag :
       {"-f,--model-format", "-y,--input-type", "-z,--output-type", "-T,--tflite-executor"}) {
    group.add_option(flag)->expected(1);
  }
}

}  // namespace
}  // namespace ulna::compat

int main(int argc, char** argv) try {
  using namespace ulna::compat;
  Job job;
  CLI::App app("Runs a model on Ulna, with the flags of Arm NN's program of this name.");
  app.footer("Example:\n  ExecuteNetwork -m net.tflite -c CpuAcc -d input.txt -I 10");
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return std::string(error.what()) + "\nSee --help, and docs/from-arm-nn.md.\n";
  });
  add_run_flags(app, job);
  add_data_flags(app, job);
  add_flags_without_meaning(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  execute(job);
} catch (const std::exception& error) {
  ulna::support::note(std::string("error: ") + error.what());
  return 1;
}

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "drawing.hpp"
#include "input_file.hpp"
#include "layer_log.hpp"
#include "run_report.hpp"
#include "session.hpp"
#include "support/files.hpp"
#include "support/npy.hpp"
#include "support/progress.hpp"
#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

constexpr int default_top = 5;

std::string outputs_text(const std::vector<OutputReport>& outputs) {
  std::vector<std::string> texts;
  texts.reserve(outputs.size());
  for (const auto& output : outputs) {
    texts.push_back(format("'{}' {}", output.info.name,
                           type_text(output.tensor.dtype(), output.tensor.shape())));
  }
  return "the model gives " + join(texts);
}

std::string drawing_path(const std::string& folder) { return path_in(folder, "detections.png"); }

/// A model with its labels, for any number of inputs.
class Runner {
 public:
  /// Before any work, it refuses to write over an input in any of the output folders.
  Runner(const RunFlags& flags, const Model& model, const std::vector<std::string>& output_dirs)
      : flags_(flags),
        model_(model),
        outputs_(Feedback(flags.job.inputs.feedback, model).outputs()),
        detector_(find_detector(model_, outputs_)),
        guard_(guard_files(output_dirs)),
        session_(load_session(flags.job, model_)),
        metadata_(metadata_of(model_)) {
    if (flags.labels) {
      labels_.assign(outputs_.size(), read_labels(*flags.labels));
    } else {
      for (const TensorInfo& output : outputs_) {
        labels_.push_back(labels_in_model(output.name));
      }
    }
    if (detector_) {
      labels_[detector_->classes] = without_background(labels_[detector_->classes]);
    }
  }

  RunReport run(const InputOptions& files, const std::optional<std::string>& output_dir) {
    const Inputs inputs(model_, metadata_, files, Missing::refuse, state_);
    if (state_ != State::carried) {
      session_.reset_state();
    }
    const Results results = session_.run(inputs.list());
    if (!files.feedback.empty()) {
      state_ = State::carried;
    }
    RunReport report;
    for (size_t i = 0; i < results.size(); ++i) {
      const TensorInfo& info = outputs_[i];
      report.outputs.push_back({info, results[i], real_values(results[i], info.quantization)});
    }
    if (detector_) {
      report.detections =
          detections_in(results, *detector_, labels_[detector_->classes], flags_.threshold);
    } else {
      rank(report.outputs);
    }
    if (output_dir) {
      save(report, inputs, *output_dir);
    }
    return report;
  }

 private:
  FileGuard guard_files(const std::vector<std::string>& output_dirs) const {
    FileGuard guard = guard_inputs(flags_.job, model_);
    if (flags_.labels) {
      guard.reads(*flags_.labels);
    }
    for (const std::string& folder : output_dirs) {
      guard.writes(output_paths(folder, outputs_));
      if (detector_) {
        guard.writes(drawing_path(folder));
      }
    }
    return guard;
  }

  Labels labels_in_model(const std::string& output) const {
    const auto text = metadata_.labels.find(output);
    try {
      return text != metadata_.labels.end() ? parse_labels(text->second, "the model's labels")
                                            : Labels();
    } catch (const Error& error) {
      note(format("warning: {}", error.what()));
      return {};
    }
  }

  /// Ranks each output that could be scores and that the labels, if any, fit.
  void rank(std::vector<OutputReport>& outputs) {
    const bool is_classifier = outputs.size() == 1 && outputs[0].tensor.shape().rank() > 1 &&
                               outputs[0].tensor.shape()[0] == 1;
    bool has_ranked = false;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto classes = class_count(outputs[i].info, outputs[i].tensor.shape());
      if (!classes || !(is_classifier || flags_.top || !labels_[i].empty())) {
        continue;
      }
      const auto fitted = labels_[i].empty() ? Labels() : labels_for(labels_[i], *classes);
      if (fitted || !flags_.labels) {
        labels_[i] = fitted.value_or(Labels());
        outputs[i].top =
            top_classes(outputs[i].values, *classes, flags_.top.value_or(default_top), labels_[i]);
        has_ranked = true;
      }
    }
    if (!has_ranked && flags_.labels) {
      refuse("{} has {} labels, but no output holds scores for that many classes: {}",
             *flags_.labels, read_labels(*flags_.labels).size(), outputs_text(outputs));
    }
    if (!has_ranked && flags_.top) {
      note("--top has no scores to rank: " + outputs_text(outputs));
    }
  }

  void save(RunReport& report, const Inputs& inputs, const std::string& folder) {
    if (flags_.saves_layers) {
      save_layers(inputs, folder);
    }
    const std::vector<std::string> paths = output_paths(folder, outputs_);
    for (size_t i = 0; i < paths.size(); ++i) {
      write_file(paths[i], encode_npy(report.outputs[i].tensor));
      report.outputs[i].file = paths[i];
      note("wrote " + paths[i]);
    }
    if (report.detections && !inputs.picture_file().empty()) {
      const std::string path = drawing_path(folder);
      write_file(path, draw_detections(decode_picture(inputs.picture_file()), *report.detections));
      note("wrote " + path);
    }
  }

  /// Only a run tells which layers there are, so their files are checked here, before any is
  /// written.
  void save_layers(const Inputs& inputs, const std::string& folder) {
    const std::vector<LayerResult> layers = run_by_layer(flags_.job, model_, inputs);
    const std::vector<std::string> files = layer_paths(folder, layers);
    guard_.writes(files);
    for (size_t i = 0; i < layers.size(); ++i) {
      write_file(files[i], encode_npy(layers[i].tensor));
    }
    note(format("wrote {} arrays to {}", layers.size(), path_in(folder, "layers")));
  }

  const RunFlags& flags_;
  Model model_;
  std::vector<TensorInfo> outputs_;
  std::optional<DetectorOutputs> detector_;
  FileGuard guard_;
  Session session_;
  /// Without --feedback, each input is on its own.
  State state_ = State::first;
  Metadata metadata_;
  /// By output.
  std::vector<Labels> labels_;
};

/// Runs once for each file of the folder that the argument at this position names.
void run_folder(const RunFlags& flags, const Model& model, size_t position) {
  if (flags.saves_layers && !flags.job.inputs.feedback.empty()) {
    refuse("--layers runs each file by itself, so with --feedback it cannot take a folder");
  }
  // A fault in the arguments themselves would otherwise be told for each file, or go unseen.
  assign_files(model.inputs(), flags.job.inputs.files, Feedback(flags.job.inputs.feedback, model));
  const std::string& argument = flags.job.inputs.files[position];
  const std::string folder = file_in(argument, model.inputs());
  const std::vector<std::string> paths = inputs_in(folder);
  std::vector<std::string> output_dirs;
  if (flags.output_dir) {
    for (const std::string& path : paths) {
      output_dirs.push_back(path_in(*flags.output_dir, std::filesystem::path(path).filename()));
    }
  }
  Runner runner(flags, model, output_dirs);
  Json reports = Json::array();
  size_t failures = 0;
  for (const std::string& path : paths) {
    show_progress("running", reports.size(), paths.size());
    InputOptions inputs = flags.job.inputs;
    inputs.files[position] = argument.substr(0, argument.size() - folder.size()) + path;
    const auto output_dir = flags.output_dir ? output_dirs[reports.size()] : flags.output_dir;
    Json& entry = reports.emplace_back(Json{{"file", path}});
    try {
      const RunReport report = runner.run(inputs, output_dir);
      entry.update(report_json(report));
      if (!flags.job.json) {
        print(path + ":");
        print_report(report);
      }
    } catch (const Error& error) {
      note(format("error: {}", error.what()));
      entry["error"] = error.what();
      ++failures;
    }
  }
  if (flags.job.json) {
    print_json({{"files", reports}});
  }
  if (failures > 0) {
    refuse("{} of {} files failed", failures, paths.size());
  }
}

}  // namespace

void run(const RunFlags& flags) {
  const Model model = read_model(flags.job);
  const std::vector<std::string>& arguments = flags.job.inputs.files;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_folder(file_in(arguments[i], model.inputs()))) {
      return run_folder(flags, model, i);
    }
  }
  Runner runner(flags, model,
                flags.output_dir ? std::vector{*flags.output_dir} : std::vector<std::string>());
  const RunReport report = runner.run(flags.job.inputs, flags.output_dir);
  if (flags.job.json) {
    print_json(report_json(report));
  } else {
    print_report(report);
  }
}

}  // namespace ulna::cli

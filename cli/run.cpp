#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include <ulna/ulna.hpp>

#include "commands.hpp"
#include "files.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "npy.hpp"
#include "session.hpp"
#include "summary.hpp"
#include "text.hpp"
#include "values.hpp"

namespace ulna::cli {
namespace {

constexpr int default_top = 5;
/// An output with more elements than this is summarised.
constexpr size_t most_listed = 16;

struct OutputReport {
  TensorInfo info;
  Tensor tensor;
  std::vector<double> values;
  std::vector<RankedClass> top{};
  std::string file{};

  int64_t nan_count() const {
    return std::count_if(values.begin(), values.end(), [](double x) { return std::isnan(x); });
  }
  std::string type() const { return type_text(tensor.dtype(), tensor.shape()); }
};

std::string outputs_text(const std::vector<OutputReport>& outputs) {
  std::vector<std::string> texts;
  texts.reserve(outputs.size());
  for (const OutputReport& output : outputs) {
    texts.push_back(format("'{}' {}", output.info.name, output.type()));
  }
  return "the model gives " + join(texts);
}

/// Ranks each output that could be scores and that the labels, if any, fit. Says if there was one.
bool rank_outputs(std::vector<OutputReport>& outputs, const Labels& labels, int count) {
  bool has_ranked = false;
  for (OutputReport& output : outputs) {
    const std::optional<int64_t> classes = class_count(output.info, output.tensor.shape());
    if (!classes) {
      continue;
    }
    if (const auto names = labels.empty() ? labels : labels_for(labels, *classes)) {
      output.top = top_classes(output.values, *classes, count, *names);
      has_ranked = true;
    }
  }
  return has_ranked;
}

void rank(std::vector<OutputReport>& outputs, const Labels& labels, const RunOptions& options) {
  const bool is_asked = options.labels || options.top;
  const bool is_classifier = outputs.size() == 1 && outputs[0].tensor.shape().rank() > 1 &&
                             outputs[0].tensor.shape()[0] == 1;
  if (!is_asked && !is_classifier) {
    return;
  }
  if (rank_outputs(outputs, labels, options.top.value_or(default_top))) {
    return;
  }
  if (options.labels) {
    refuse("{} has {} labels, but no output holds scores for that many classes: {}",
           *options.labels, labels.size(), outputs_text(outputs));
  }
  if (options.top) {
    note("--top has no scores to rank: " + outputs_text(outputs));
  }
}

void save(std::vector<OutputReport>& outputs, const std::string& folder) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const OutputReport& output : outputs) {
    names.push_back(output.info.name);
  }
  names = safe_file_names(names);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].file = format("{}{}{}.npy", folder, folder.ends_with('/') ? "" : "/", names[i]);
    write_file(outputs[i].file, encode_npy(outputs[i].tensor));
    note("wrote " + outputs[i].file);
  }
}

std::string values_text(const OutputReport& output) {
  if (output.values.size() <= most_listed && output.top.empty()) {
    return numbers_text(output.values);
  }
  std::vector<std::string> parts;
  if (const std::optional<Statistics> statistics = statistics_of(output.values)) {
    parts = {"min " + number_text(statistics->min), "max " + number_text(statistics->max),
             "mean " + number_text(statistics->mean)};
  }
  if (const int64_t count = output.nan_count(); count > 0) {
    parts.push_back(format("{} NaN", count));
  }
  return join(parts);
}

void print_output(const OutputReport& output) {
  print(format("{}: {}{}  {}", output.info.name, output.type(),
               output.info.quantization ? " as real values" : "", values_text(output)));
  for (const RankedClass& entry : output.top) {
    const std::string item = output.top.back().item > 0 ? format("  item {}", entry.item) : "";
    const std::string name = entry.label.empty()
                                 ? format("class {}", entry.index)
                                 : format("{} (class {})", entry.label, entry.index);
    print(format("{}{:10.4f}  {}", item, entry.score, name));
  }
}

Json to_json(const RankedClass& entry) {
  Json report{{"item", entry.item}, {"index", entry.index}, {"score", entry.score}};
  if (!entry.label.empty()) {
    report["label"] = entry.label;
  }
  return report;
}

Json to_json(const OutputReport& output) {
  Json report = tensor_json(output.info.name, output.tensor);
  if (const std::optional<Statistics> statistics = statistics_of(output.values)) {
    report["min"] = statistics->min;
    report["max"] = statistics->max;
    report["mean"] = statistics->mean;
  }
  report["nan_count"] = output.nan_count();
  if (output.values.size() <= most_listed) {
    report["values"] = output.values;
  }
  for (const RankedClass& entry : output.top) {
    report["top"].push_back(to_json(entry));
  }
  if (!output.file.empty()) {
    report["file"] = output.file;
  }
  return report;
}

void report(const std::vector<OutputReport>& outputs, bool as_json) {
  if (!as_json) {
    std::for_each(outputs.begin(), outputs.end(), print_output);
    return;
  }
  Json list = Json::array();
  for (const OutputReport& output : outputs) {
    list.push_back(to_json(output));
  }
  print_json({{"outputs", list}});
}

}  // namespace

void run(const RunOptions& options) {
  const ModelJob& job = options.job;
  Session session = load_session(job);
  const Labels labels = options.labels ? read_labels(*options.labels) : Labels{};
  const Inputs inputs(session.inputs(), job.inputs, Missing::refuse);
  const Results results = session.run(inputs.list());

  std::vector<OutputReport> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorInfo& info = session.outputs()[i];
    outputs.push_back({info, results[i], real_values(results[i], info.quantization)});
  }
  rank(outputs, labels, options);
  if (options.output_dir) {
    save(outputs, *options.output_dir);
  }
  report(outputs, job.json);
}

}  // namespace ulna::cli

#include "run_report.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "nans.hpp"
#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

/// An output with more elements than this is summarised.
constexpr size_t most_listed = 16;

/// Integers keep all their digits, which the doubles in the report may not have.
Json listed_values(const OutputReport& output) {
  if (is_float(output.tensor.dtype()) || output.info.quantization) {
    return output.values;
  }
  Json integers = Json::array();
  for (const Exact value : real_values<Exact>(output.tensor, std::nullopt)) {
    integers.push_back(value < 0 ? Json(static_cast<int64_t>(value))
                                 : Json(static_cast<uint64_t>(value)));
  }
  return integers;
}

std::string values_text(const OutputReport& output) {
  if (output.values.size() <= most_listed && output.top.empty()) {
    std::vector<std::string> texts;
    for (const Json& value : listed_values(output)) {
      texts.push_back(value.is_number_integer() ? value.dump() : number_text(value.get<double>()));
    }
    return list_text(texts);
  }
  std::vector<std::string> parts;
  if (const std::optional<Statistics> statistics = statistics_of(output.values)) {
    parts = {"min " + number_text(statistics->min), "max " + number_text(statistics->max),
             "mean " + number_text(statistics->mean)};
  }
  if (const int64_t count = count_nans(output.tensor); count > 0) {
    parts.push_back(format("{} NaN", count));
  }
  return join(parts);
}

void print_output(const OutputReport& output) {
  print(format("{}: {}{}  {}", output.info.name,
               type_text(output.tensor.dtype(), output.tensor.shape()),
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
  report["nan_count"] = count_nans(output.tensor);
  if (output.values.size() <= most_listed) {
    report["values"] = listed_values(output);
  }
  for (const RankedClass& entry : output.top) {
    report["top"].push_back(to_json(entry));
  }
  if (!output.file.empty()) {
    report["file"] = output.file;
  }
  return report;
}

Json to_json(const Detection& found) {
  Json report{{"index", found.index}, {"score", found.score}};
  if (!found.label.empty()) {
    report["label"] = found.label;
  }
  report["box"] = {
      {"left", found.left}, {"top", found.top}, {"right", found.right}, {"bottom", found.bottom}};
  return report;
}

}  // namespace

void print_report(const RunReport& report) {
  if (!report.detections) {
    std::for_each(report.outputs.begin(), report.outputs.end(), print_output);
    return;
  }
  const size_t count = report.detections->size();
  print(format("{} detection{}", count, count == 1 ? "" : "s"));
  for (const Detection& found : *report.detections) {
    print(format("{:10.4f}  {:<20} left {:.3f}, top {:.3f}, right {:.3f}, bottom {:.3f}",
                 found.score, found.name(), found.left, found.top, found.right, found.bottom));
  }
}

Json report_json(const RunReport& report) {
  Json result{{"outputs", Json::array()}};
  for (const OutputReport& output : report.outputs) {
    result["outputs"].push_back(to_json(output));
  }
  if (report.detections) {
    result["detections"] = Json::array();
    for (const Detection& found : *report.detections) {
      result["detections"].push_back(to_json(found));
    }
  }
  return result;
}

}  // namespace ulna::cli

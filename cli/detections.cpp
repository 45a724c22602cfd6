#include "detections.hpp"

#include <algorithm>
#include <cmath>

#include "support/values.hpp"
#include "using_support.hpp"

namespace ulna::cli {
namespace {

double within_picture(double fraction) { return fraction > 0 ? std::min(fraction, 1.0) : 0; }

}  // namespace

std::string Detection::name() const { return label.empty() ? format("class {}", index) : label; }

std::optional<DetectorOutputs> find_detector(const Model& model,
                                             const std::vector<TensorInfo>& outputs) {
  if (outputs.size() < 4) {
    return std::nullopt;
  }
  const Outline outline = model.outline();
  for (const Outline::Node& node : outline.nodes) {
    std::vector<size_t> positions;
    for (const size_t tensor : node.outputs) {
      const auto found = std::find(outline.outputs.begin(), outline.outputs.end(), tensor);
      if (found == outline.outputs.end()) {
        continue;
      }
      const std::string& name = model.outputs().at(found - outline.outputs.begin()).name;
      const auto returned = std::ranges::find(outputs, name, &TensorInfo::name);
      if (returned != outputs.end()) {
        positions.push_back(returned - outputs.begin());
      }
    }
    if (node.op == "TFLite_Detection_PostProcess" && positions.size() == 4) {
      return {{positions[0], positions[1], positions[2], positions[3]}};
    }
  }
  return std::nullopt;
}

Labels without_background(Labels labels) {
  if (!labels.empty() &&
      (labels[0] == "???" || labels[0].find("background") != std::string::npos)) {
    note(format("the first label, '{}', is left out as the background", labels[0]));
    labels.erase(labels.begin());
  }
  return labels;
}

std::vector<Detection> detections_in(const Results& results, const DetectorOutputs& outputs,
                                     const Labels& labels, double threshold) {
  const std::vector<double> boxes = real_values(results[outputs.boxes], std::nullopt);
  const std::vector<double> classes = real_values(results[outputs.classes], std::nullopt);
  const std::vector<double> scores = real_values(results[outputs.scores], std::nullopt);
  const double count = real_values(results[outputs.count], std::nullopt).at(0);
  std::vector<Detection> detections;
  for (size_t i = 0; i < scores.size() && static_cast<double>(i) < count; ++i) {
    if (scores[i] >= threshold) {
      const int64_t index = std::llround(classes.at(i));
      const auto edge = [&](size_t which) { return within_picture(boxes.at(4 * i + which)); };
      const bool has_label = index >= 0 && index < std::ssize(labels);
      detections.push_back(
          {index, has_label ? labels[index] : "", scores[i], edge(1), edge(0), edge(3), edge(2)});
    }
  }
  std::stable_sort(detections.begin(), detections.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
  return detections;
}

}  // namespace ulna::cli

#include "detection.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "network.hpp"

namespace ulna::compat {
namespace {

using Settings = armnn::DetectionPostProcessDescriptor;

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return std::max(bottom - top, 0.0F) * std::max(right - left, 0.0F); }
};

struct Candidate {
  size_t box;
  size_t label;
  float score;
};

using Candidates = std::vector<Candidate>;

float overlap(const Box& a, const Box& b) {
  const Box shared{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                   std::min(a.right, b.right)};
  return shared.area() / (a.area() + b.area() - shared.area());
}

/// The best ones, best first.
Candidates best_of(Candidates candidates, size_t count) {
  std::erase_if(candidates, [](const Candidate& candidate) { return std::isnan(candidate.score); });
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  candidates.resize(std::min(count, candidates.size()));
  return candidates;
}

class Detector {
 public:
  /// The inputs are the encoded boxes, the scores and the anchors.
  Detector(const Settings& settings, std::span<const TensorView> inputs)
      : settings_(settings), scores_(static_cast<const float*>(inputs[1].data)) {
    const auto* code = static_cast<const float*>(inputs[0].data);
    const auto* anchor = static_cast<const float*>(inputs[2].data);
    for (int64_t i = 0; i < inputs[2].shape.count(); i += 4) {
      const float y = code[i] / settings.m_ScaleY * anchor[i + 2] + anchor[i];
      const float x = code[i + 1] / settings.m_ScaleX * anchor[i + 3] + anchor[i + 1];
      const float half_height = std::exp(code[i + 2] / settings.m_ScaleH) * anchor[i + 2] / 2;
      const float half_width = std::exp(code[i + 3] / settings.m_ScaleW) * anchor[i + 3] / 2;
      boxes.push_back({y - half_height, x - half_width, y + half_height, x + half_width});
    }
  }

  Candidates detect() const { return settings_.m_UseRegularNms ? by_class() : by_box(); }

  std::vector<Box> boxes;

 private:
  /// Each box's first score is the background's.
  Candidate candidate(size_t box, size_t label) const {
    return {box, label, scores_[box * (settings_.m_NumClasses + size_t{1}) + 1 + label]};
  }

  Candidates best_classes(size_t box, size_t count) const {
    Candidates classes;
    for (size_t label = 0; label < settings_.m_NumClasses; ++label) {
      classes.push_back(candidate(box, label));
    }
    return best_of(classes, count);
  }

  Candidates suppress(const Candidates& candidates, size_t count) const {
    Candidates kept;
    for (const Candidate& next : best_of(candidates, candidates.size())) {
      if (kept.size() == count || next.score < settings_.m_NmsScoreThreshold) {
        break;
      }
      const auto covers_it = [&](const Candidate& other) {
        return overlap(boxes[other.box], boxes[next.box]) > settings_.m_NmsIouThreshold;
      };
      if (std::ranges::none_of(kept, covers_it)) {
        kept.push_back(next);
      }
    }
    return kept;
  }

  Candidates by_class() const {
    Candidates found;
    for (size_t label = 0; label < settings_.m_NumClasses; ++label) {
      Candidates all;
      for (size_t box = 0; box < boxes.size(); ++box) {
        all.push_back(candidate(box, label));
      }
      std::ranges::copy(suppress(all, settings_.m_DetectionsPerClass), std::back_inserter(found));
    }
    return best_of(found, settings_.m_MaxDetections);
  }

  Candidates by_box() const {
    Candidates leaders;
    for (size_t box = 0; box < boxes.size(); ++box) {
      std::ranges::copy(best_classes(box, 1), std::back_inserter(leaders));
    }
    Candidates found;
    for (const Candidate& kept : suppress(leaders, settings_.m_MaxDetections)) {
      std::ranges::copy(best_classes(kept.box, settings_.m_MaxClassesPerDetection),
                        std::back_inserter(found));
    }
    return found;
  }

  Settings settings_;
  const float* scores_;
};

/// The descriptor travels as its bytes. The model is never saved, so they stay in this process.
AttributeMap to_attributes(const Settings& settings) {
  Tensor bytes(DataType::uint8, {sizeof settings});
  std::memcpy(bytes.data(), &settings, sizeof settings);
  return {{"settings", bytes}};
}

Settings settings_in(const AttributeMap& attributes) {
  Settings settings;
  std::memcpy(&settings, std::get<Tensor>(attributes.at("settings")).data(), sizeof settings);
  return settings;
}

std::vector<TensorType> infer_detections(std::span<const TensorType> inputs,
                                         const AttributeMap& attributes) {
  const Settings settings = settings_in(attributes);
  const int64_t boxes = inputs[2].shape.count() / 4;
  const int64_t columns = settings.m_NumClasses + int64_t{1};
  const auto real = [](const Shape& shape) { return TensorType{DataType::float32, shape}; };
  const std::array wanted{real({1, boxes, 4}), real({1, boxes, columns}), real({boxes, 4})};
  if (!std::ranges::equal(inputs, wanted) || settings.m_MaxClassesPerDetection == 0) {
    throw Error(ErrorKind::invalid_model,
                "it takes boxes [1, N, 4], scores [1, N, classes + 1] and anchors [N, 4], and at "
                "least one class for each detection");
  }
  const int64_t count = int64_t{settings.m_MaxDetections} * settings.m_MaxClassesPerDetection;
  return {real({1, count, 4}), real({1, count}), real({1, count}), real({1})};
}

void write_detections(std::span<const TensorView> inputs,
                      std::span<const MutableTensorView> outputs, const AttributeMap& attributes) {
  const Detector detector(settings_in(attributes), inputs);
  const Candidates found = detector.detect();
  const auto floats = [&](size_t index) { return static_cast<float*>(outputs[index].data); };
  for (size_t index = 0; index < outputs.size(); ++index) {
    std::fill_n(floats(index), outputs[index].shape.count(), 0.0F);
  }
  for (size_t i = 0; i < found.size(); ++i) {
    std::memcpy(floats(0) + 4 * i, &detector.boxes[found[i].box], sizeof(Box));
    floats(1)[i] = static_cast<float>(found[i].label);
    floats(2)[i] = found[i].score;
  }
  floats(3)[0] = static_cast<float>(found.size());
}

}  // namespace

CustomOperator detection_operator() { return {infer_detections, write_detections}; }

}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddDetectionPostProcessLayer(
    const DetectionPostProcessDescriptor& descriptor, const ConstTensor& anchors,
    const char* name) {
  const auto lower = [descriptor](const Site& site) {
    return site.graph.op(detection_operator_name, site.inputs(), to_attributes(descriptor), 4);
  };
  return network_of(this).add(name, 2, 4, lower, {&anchors});
}

}  // namespace armnn

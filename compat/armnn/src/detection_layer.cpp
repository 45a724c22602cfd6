// The post-processing of an SSD detector.

#include <algorithm>
#include <functional>
#include <span>

#include "network.hpp"

namespace ulna::compat {
namespace {

using DetectionDescriptor = armnn::DetectionPostProcessDescriptor;

void check_detection(const DetectionDescriptor& descriptor, const Site& site) {
  const int64_t boxes = site.shape(2).count() / 4;
  if (site.shape(0) != Shape{1, boxes, 4} ||
      site.shape(1) != Shape{1, boxes, descriptor.m_NumClasses + int64_t{1}} ||
      site.shape(2) != Shape{boxes, 4} || descriptor.m_MaxClassesPerDetection == 0) {
    throw armnn::LayerValidationException(
        "it takes boxes [1, N, 4], scores [1, N, classes + 1] and anchors [N, 4], and at least one "
        "class for each detection");
  }
}

/// The operator gives a box the same number of rows even if it has fewer classes, and counts the
/// boxes. The layer leaves no gaps, and counts the rows.
Values detect(const DetectionDescriptor& descriptor, const Site& site) {
  check_detection(descriptor, site);
  const int64_t rows_per_box =
      std::min(descriptor.m_MaxClassesPerDetection, descriptor.m_NumClasses);
  Values results =
      site.graph.op("ulna.DetectionPostProcess", site.inputs(),
                    {{"num_classes", int64_t{descriptor.m_NumClasses}},
                     {"max_detections", int64_t{descriptor.m_MaxDetections}},
                     {"max_classes_per_detection", rows_per_box},
                     {"detections_per_class", int64_t{descriptor.m_DetectionsPerClass}},
                     {"use_regular_nms", descriptor.m_UseRegularNms ? 1 : 0},
                     {"nms_score_threshold", descriptor.m_NmsScoreThreshold},
                     {"nms_iou_threshold", descriptor.m_NmsIouThreshold},
                     {"y_scale", descriptor.m_ScaleY},
                     {"x_scale", descriptor.m_ScaleX},
                     {"h_scale", descriptor.m_ScaleH},
                     {"w_scale", descriptor.m_ScaleW}},
                    4);
  const int64_t spare_rows =
      descriptor.m_MaxDetections * (descriptor.m_MaxClassesPerDetection - rows_per_box);
  for (Value& list : std::span(results).first(3)) {
    list = site.op("Pad", {list, site.list({0, spare_rows}), {}, site.list({1})});
  }
  if (!descriptor.m_UseRegularNms) {
    results[3] = site.scaled(results[3], static_cast<float>(rows_per_box));
  }
  return results;
}

}  // namespace
}  // namespace ulna::compat

namespace armnn {

using namespace ulna::compat;

IConnectableLayer* INetwork::AddDetectionPostProcessLayer(
    const DetectionPostProcessDescriptor& descriptor, const ConstTensor& anchors,
    const char* name) {
  return network_of(this).add({LayerType::DetectionPostProcess, descriptor}, name, 2, 4,
                              std::bind_front(detect, descriptor), {&anchors});
}

}  // namespace armnn

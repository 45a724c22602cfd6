#pragma once

#include <array>
#include <cstdint>

#include "builder/builder.hpp"

// The post-processing of an SSD detector, as TFLite and Arm NN have it: boxes are decoded against
// their anchors, and those that overlap a better one are suppressed.

namespace ulna {

struct DetectionOptions {
  /// Not counting the background.
  int64_t classes;
  int64_t max_detections;
  int64_t classes_per_detection;
  int64_t detections_per_class;
  /// Whether each class is suppressed on its own. Otherwise a box competes with its best score.
  bool regular;
  float score_threshold;
  double iou_threshold;
  /// What the offsets of y, x, height and width are divided by.
  std::array<double, 4> scales;
};

/// Refuses counts that are not positive, by their names in TFLite.
void check_detection_options(const DetectionOptions& options);

/// Takes offsets [1, N, 4 or more], scores [1, N, classes], before which there may be a column for
/// the background, and anchors [N, 4]. Gives corners [1, R, 4], classes [1, R], scores [1, R] and
/// the number of boxes found [1], all as float32. R is max_detections * classes_per_detection, and
/// what is not found is zeros.
Values detect_objects(Value offsets, Value all_scores, Value anchors,
                      const DetectionOptions& options);

}  // namespace ulna

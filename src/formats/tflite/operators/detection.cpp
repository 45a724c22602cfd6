// Non-maximum suppression. Every result has a fixed size, and is padded with zeros.

#include "builder/detection.hpp"

#include "formats/tflite/definition.hpp"
#include "formats/tflite/flex_options.hpp"
#include "ops/suppression.hpp"

namespace ulna::tflite {
namespace {

/// Version 5 adds a sigma for soft suppression, and a result for the scores.
template <bool soft>
void non_max_suppression(const Call& call) {
  require_rank(call.stored(0), 2, "the list of boxes");
  const int64_t most = call.integer(2);
  const Values taken = call.graph().add(
      op::NonMaxSuppression{most, true},
      {unsqueeze(call.input(0), {0}), reshape(call.input(1), {1, 1, call.stored(0).dim(0)}),
       call.input(3), call.input(4), soft ? call.input(5) : Value()});
  call.set_stored(reshape(taken[0], {most}), 0);
  if constexpr (soft) {
    call.set_stored(reshape(taken[1], {most}), 1);
  }
  call.set_stored(reshape(taken[2], {}), soft ? 2 : 1);
}

DetectionOptions detection_options(const Operator& source) {
  const FlexOptions options(source.custom_options);
  return {.classes = options.integer("num_classes"),
          .max_detections = options.integer("max_detections"),
          .classes_per_detection = options.integer("max_classes_per_detection"),
          .detections_per_class = options.integer("detections_per_class", 100),
          .regular = options.integer("use_regular_nms", 0) != 0,
          .score_threshold = static_cast<float>(options.real("nms_score_threshold")),
          .iou_threshold = options.real("nms_iou_threshold"),
          .scales = {options.real("y_scale"), options.real("x_scale"), options.real("h_scale"),
                     options.real("w_scale")}};
}

void check_detection(const Operator& source) { check_detection_options(detection_options(source)); }

void detection_postprocess(const Call& call) {
  const Values results =
      detect_objects(call.input(0), call.input(1), call.input(2), detection_options(call.source));
  for (size_t i = 0; i < results.size(); ++i) {
    call.set_stored(results[i], i);
  }
}

constexpr Definition detection_table[] = {
    {"NON_MAX_SUPPRESSION_V4", non_max_suppression<false>},
    {"NON_MAX_SUPPRESSION_V5", non_max_suppression<true>},
    {.name = "TFLite_Detection_PostProcess",
     .lower = detection_postprocess,
     .check = check_detection,
     .limits = "Custom. Fast and regular suppression, for a batch of 1.",
     .custom = true},
};

}  // namespace

Family detection_operators() { return detection_table; }

}  // namespace ulna::tflite

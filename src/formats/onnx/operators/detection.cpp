#include <algorithm>

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "builder/detection.hpp"
#include "formats/onnx/table.hpp"
#include "lowering/selections.hpp"
#include "ops/gather.hpp"
#include "ops/roi_align.hpp"
#include "ops/suppression.hpp"

namespace ulna::onnx {
namespace {

Value corners_of(const Call& call) {
  const Value boxes = call.input(0);
  if (!call.node.flag("center_point_box")) {
    return boxes;
  }
  require(boxes.dim(-1) == 4, "the boxes {} must have 4 numbers each", boxes.type());
  const Value centres = slice(boxes, -1, 0, 2);
  const Value reach = slice(boxes, -1, 2, 2) / 2;
  return concat({centres - reach, centres + reach}, -1);
}

Value lower_non_max_suppression(const Call& call) {
  const Value scores = call.input(1);
  const int64_t wanted = call.input(2) ? call.known_integer(call.input(2)) : 0;
  const int64_t most = std::clamp<int64_t>(wanted, 0, scores.dim(2));
  const Value overlap = call.input(3) ? call.input(3) : scalar_like(scores, 0);
  const Values results = call.graph().add(op::NonMaxSuppression{most},
                                          {corners_of(call), scores, overlap, call.input(4)});
  const Value boxes = call.lowering.keep(results[0]);

  const Value is_taken =
      less(iota(call.graph(), DataType::int32, most), unsqueeze(results[2], {2}));
  const Value places = nonzero(call.lowering, is_taken);
  const Value taken = cast(apply(op::GatherNd{}, {boxes, places}), DataType::int64);
  return concat({slice(places, 1, 0, 2), unsqueeze(taken, {1})}, 1);
}

Value lower_roi_align(const Call& call) {
  const BoundNode& node = call.node;
  const bool half_pixel = node.text("coordinate_transformation_mode",
                                    node.opset < 16 ? "" : "half_pixel") == "half_pixel";
  const Value corners = call.input(1) * node.real("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
  require(corners.dim(-1) == 4, "the regions {} must have 4 numbers each", corners.type());
  const Value starts = slice(corners, -1, 0, 2);
  const Value sizes = slice(corners, -1, 2, 2) - starts;
  const Value regions =
      concat({starts, half_pixel ? sizes : maximum(sizes, scalar_like(sizes, 1))}, -1);
  const op::RoiAlign align{node.integer("output_height", 1), node.integer("output_width", 1),
                           node.integer("sampling_ratio", 0), node.text("mode", "avg") == "max"};
  return channels_first(apply(align, {channels_last(call.input(0)), regions, call.input(2)}));
}

/// ONNX has no such operator, and its own suppression gives a shape that only a run can tell.
Value lower_detection_post_process(const Call& call) {
  const BoundNode& node = call.node;
  const DetectionOptions options{.classes = node.integer("num_classes"),
                                 .max_detections = node.integer("max_detections"),
                                 .classes_per_detection = node.integer("max_classes_per_detection"),
                                 .detections_per_class = node.integer("detections_per_class", 100),
                                 .regular = node.flag("use_regular_nms"),
                                 .score_threshold = node.real("nms_score_threshold"),
                                 .iou_threshold = node.real("nms_iou_threshold"),
                                 .scales = {node.real("y_scale"), node.real("x_scale"),
                                            node.real("h_scale"), node.real("w_scale")}};
  return call.set_outputs(detect_objects(call.input(0), call.input(1), call.input(2), options));
}

constexpr Operator detection_table[] = {
    {"NonMaxSuppression", lower_non_max_suppression, "center_point_box=0|1"},
    {"RoiAlign", lower_roi_align,
     "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max output_height "
     "output_width sampling_ratio spatial_scale"},
    {"ulna.DetectionPostProcess", lower_detection_post_process,
     "detections_per_class h_scale max_classes_per_detection max_detections nms_iou_threshold "
     "nms_score_threshold num_classes use_regular_nms=0|1 w_scale x_scale y_scale",
     "Ulna's own: `TFLite_Detection_PostProcess`, with its options as attributes."},
};

}  // namespace

Operators detection_operators() { return detection_table; }

}  // namespace ulna::onnx

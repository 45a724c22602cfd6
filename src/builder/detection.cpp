#include "builder/detection.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/composites.hpp"
#include "ops/checks.hpp"
#include "ops/suppression.hpp"

namespace ulna {
namespace {

constexpr float worst_score = -std::numeric_limits<float>::infinity();

/// From offsets (y, x, log height, log width) against anchors (y, x, height, width) to corners.
Value decode_boxes(Value codes, Value anchors, const DetectionOptions& options) {
  const Value scales = real_constant(anchors.graph(), {DataType::float32, {4}}, options.scales);
  const Value offsets = slice(squeeze(codes, {0}), 1, 0, 4) / scales;
  require(anchors.shape() == offsets.shape(), "the anchors are {}, but must be {}", anchors.shape(),
          offsets.shape());
  const Value anchor_sizes = slice(anchors, 1, 2, 2);
  const Value centres = slice(offsets, 1, 0, 2) * anchor_sizes + slice(anchors, 1, 0, 2);
  const Value halves = unary(op::UnaryKind::exp, slice(offsets, 1, 2, 2)) * anchor_sizes * 0.5;
  return concat({centres - halves, centres + halves}, 1);
}

/// Suppresses boxes [N, 4] for each row of scores [C, N]. A score that equals the threshold passes.
Values suppress(Value boxes, Value scores, int64_t most, const DetectionOptions& options) {
  const float below_threshold = std::nextafter(options.score_threshold, worst_score);
  return boxes.graph().add(
      op::NonMaxSuppression{std::min(most, boxes.dim(0))},
      {unsqueeze(boxes, {0}), unsqueeze(scores, {0}), scalar_like(boxes, options.iou_threshold),
       scalar_like(boxes, below_threshold)});
}

/// D boxes, best first, of which `count` were really found. Each has K classes.
struct Detections {
  Value anchors;  ///< [D]
  Value classes;  ///< [D, K]
  Value scores;   ///< [D, K]
  Value count;
};

Detections detect_fast(Value boxes, Value scores, const DetectionOptions& options) {
  const int64_t kept = std::min(options.classes_per_detection, options.classes);
  const Value best = reduce(op::ReduceKind::max, scores, {1}, false);
  const Values taken = suppress(boxes, unsqueeze(best, {0}), options.max_detections, options);
  const Value anchors = reshape(taken[0], {-1});
  const Values top = boxes.graph().add(op::TopK{1, kept}, {gather(scores, anchors, 0)});
  return {anchors, top[1], top[0], reshape(taken[2], {1})};
}

Detections detect_regular(Value boxes, Value scores, const DetectionOptions& options) {
  Graph& graph = boxes.graph();
  const int64_t most = std::min(options.detections_per_class, options.max_detections);
  const Values taken = suppress(boxes, transpose(scores, {1, 0}), most, options);
  const int64_t per_class = taken[0].dim(-1);
  const Value found = less(iota(graph, DataType::int32, per_class), unsqueeze(taken[2], {-1}));
  const Value pooled = reshape(select_or(found, taken[1], worst_score), {-1});
  const int64_t kept = std::min(options.max_detections, pooled.count());
  const Values top = graph.add(op::TopK{0, kept}, {pooled});
  const Value total = reduce(op::ReduceKind::sum, taken[2], {1}, false);
  return {gather(reshape(taken[0], {-1}), top[1], 0),
          unsqueeze(top[1] / static_cast<double>(per_class), {1}), unsqueeze(top[0], {1}),
          minimum(total, scalar_like(total, static_cast<double>(kept)))};
}

/// Lays x [D, K, ...] out as [1, max_detections * max_classes_per_detection, ...].
Value lay_out(Value x, const Detections& detections, const DetectionOptions& options) {
  const Value found = less(iota(x.graph(), DataType::int32, x.dim(0)), detections.count);
  x = select_or(along_axis(found, 0, x.rank()), cast(x, DataType::float32), 0);
  if (!options.regular) {
    x = with_length(x, 1, options.classes_per_detection);
  }
  x = reshape(x, concatenate({1, -1}, subrange(x.shape(), 2, x.rank())));
  return with_length(x, 1, checked_multiply(options.max_detections, options.classes_per_detection));
}

}  // namespace

void check_detection_options(const DetectionOptions& options) {
  require(options.classes > 0 && options.max_detections > 0 && options.classes_per_detection > 0,
          "num_classes {}, max_detections {} and max_classes_per_detection {} must be positive",
          options.classes, options.max_detections, options.classes_per_detection);
  require(!options.regular || options.detections_per_class > 0,
          "detections_per_class is {}, but must be positive", options.detections_per_class);
}

Values detect_objects(Value offsets, Value all_scores, Value anchors,
                      const DetectionOptions& options) {
  check_detection_options(options);
  op::require_rank(offsets.type(), 3, "the list of boxes");
  op::require_rank(all_scores.type(), 3, "the list of scores");
  const Value boxes = decode_boxes(offsets, anchors, options);
  const Value rows = squeeze(all_scores, {0});
  const int64_t background = rows.dim(1) - options.classes;
  require(background == 0 || background == 1, "the scores {} do not fit {} classes", rows.shape(),
          options.classes);
  const Value scores = slice(rows, 1, background, options.classes);

  const Detections detections = options.regular ? detect_regular(boxes, scores, options)
                                                : detect_fast(boxes, scores, options);
  const Value corners = broadcast_to(unsqueeze(gather(boxes, detections.anchors, 0), {1}),
                                     concatenate(detections.scores.shape(), {4}));
  return {lay_out(corners, detections, options), lay_out(detections.classes, detections, options),
          lay_out(detections.scores, detections, options),
          cast(detections.count, DataType::float32)};
}

}  // namespace ulna

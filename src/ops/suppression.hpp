#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// For each batch and class, takes the best box that is left, again and again, and drops the boxes
/// whose intersection over union (IoU) with it is above `iou_threshold`. Only scores above
/// `score_threshold` take part, and of equal scores the earlier box is the better. With a positive
/// `sigma`, each choice also multiplies the scores that are left by exp(-IoU^2 / (2 * sigma)).
///
/// Operands, all float32: boxes [B, N, 4] (two opposite corners: y, x, y, x), scores [B, C, N],
/// then iou_threshold, optional score_threshold and optional sigma, each with one element.
/// Results, best first and padded with zeros: box indices (int32 [B, C, max_count]), their scores
/// (float32 [B, C, max_count]), and how many were taken (int32 [B, C]).
struct NonMaxSuppression {
  static constexpr std::string_view name = "NonMaxSuppression";
  static constexpr OpId id = OpId::non_max_suppression;
  int64_t max_count;
  /// Whether an IoU that equals the threshold drops a box too.
  bool drops_at_threshold = false;

  void attributes(Attributes& visit) const {
    visit("max_count", max_count);
    visit("drops_at_threshold", drops_at_threshold);
  }
  OutputTypes infer(InputTypes in) const;
  void evaluate(Inputs in, Outputs out) const;
};

}  // namespace ulna::op

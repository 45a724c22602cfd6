#include "ops/suppression.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

#include "base/elements.hpp"
#include "ops/checks.hpp"

// The arithmetic is in float32, as the formats' own runtimes have it, so that a box on the edge of
// a threshold falls the same way.

namespace ulna::op {
namespace {

enum : size_t { boxes, scores, iou_threshold, score_threshold, sigma };

float side(const float* box, int axis) { return std::fabs(box[axis + 2] - box[axis]); }

float overlap(const float* a, const float* b, int axis) {
  const float begin = std::max(std::min(a[axis], a[axis + 2]), std::min(b[axis], b[axis + 2]));
  const float end = std::min(std::max(a[axis], a[axis + 2]), std::max(b[axis], b[axis + 2]));
  return std::max(end - begin, 0.0F);
}

float intersection_over_union(const float* a, const float* b) {
  const float both = overlap(a, b, 0) * overlap(a, b, 1);
  return both > 0 ? both / (side(a, 0) * side(a, 1) + side(b, 0) * side(b, 1) - both) : 0;
}

struct Candidate {
  float score;
  int64_t index;
  /// How many of the chosen boxes it has been held against.
  size_t compared = 0;

  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }
};

/// The choice of boxes for one batch and class.
class Selection {
 public:
  Selection(const NonMaxSuppression& op, Inputs in, const float* corners)
      : op_(op),
        corners_(corners),
        iou_threshold_(parameter(in, iou_threshold, 0)),
        score_threshold_(parameter(in, score_threshold, -HUGE_VALF)),
        sigma_(parameter(in, sigma, 0)) {}

  /// A candidate is held against the chosen boxes only when it comes to the top, so those that
  /// never do cost nothing.
  const std::vector<Candidate>& choose(const float* class_scores, int64_t count) {
    std::priority_queue<Candidate> queue;
    for (int64_t i = 0; i < count; ++i) {
      if (class_scores[i] > score_threshold_) {
        queue.push({class_scores[i], i});
      }
    }
    while (!queue.empty() && std::ssize(chosen_) < op_.max_count) {
      Candidate best = queue.top();
      queue.pop();
      const float old_score = best.score;
      if (!survives(best)) {
        continue;
      }
      if (best.score == old_score) {
        chosen_.push_back(best);
      } else {
        queue.push(best);
      }
    }
    return chosen_;
  }

 private:
  static float parameter(Inputs in, size_t index, float absent) {
    return in.has(index) ? *static_cast<const float*>(in[index].data) : absent;
  }

  bool survives(Candidate& candidate) const {
    for (; candidate.compared < chosen_.size(); ++candidate.compared) {
      const float iou = intersection_over_union(corners_ + 4 * candidate.index,
                                                corners_ + 4 * chosen_[candidate.compared].index);
      if (op_.drops_at_threshold ? iou >= iou_threshold_ : iou > iou_threshold_) {
        return false;
      }
      if (sigma_ > 0) {
        candidate.score *= std::exp(-0.5F / sigma_ * iou * iou);
      }
    }
    return candidate.score > score_threshold_;
  }

  const NonMaxSuppression& op_;
  const float* corners_;
  float iou_threshold_;
  float score_threshold_;
  float sigma_;
  std::vector<Candidate> chosen_;
};

void require_parameter(const TensorType& type, std::string_view what) {
  require(type.dtype == DataType::float32 && type.shape.count() == 1,
          "{} is {}, but must be one float32", what, type);
}

}  // namespace

OutputTypes NonMaxSuppression::infer(InputTypes in) const {
  require_rank(in[scores], 3, "the score tensor");
  require_dtype(in[scores], DataType::float32, "the score tensor");
  const Shape& shape = in[scores].shape;
  require_type(in[boxes], {DataType::float32, {shape[0], shape[2], 4}}, "the box tensor");
  require(shape[2] <= INT32_MAX, "{} boxes are too many to number with int32", shape[2]);
  require(max_count >= 0, "the number of boxes to keep is {}, but must not be negative", max_count);
  require_parameter(in[iou_threshold], "the IoU threshold");
  if (in.has(score_threshold)) {
    require_parameter(in[score_threshold], "the score threshold");
  }
  if (in.has(sigma)) {
    require_parameter(in[sigma], "sigma");
  }
  const Shape kept{shape[0], shape[1], max_count};
  return {
      {DataType::int32, kept}, {DataType::float32, kept}, {DataType::int32, {shape[0], shape[1]}}};
}

void NonMaxSuppression::evaluate(Inputs in, Outputs out) const {
  const int64_t classes = in[scores].shape[1];
  const int64_t count = in[scores].shape[2];
  const auto* all_corners = static_cast<const float*>(in[boxes].data);
  const auto* all_scores = static_cast<const float*>(in[scores].data);
  for (int64_t row = 0, rows = out[2].shape.count(); row < rows; ++row) {
    Selection selection(*this, in, all_corners + row / classes * count * 4);
    const std::vector<Candidate>& chosen = selection.choose(all_scores + row * count, count);
    for (int64_t i = 0; i < max_count; ++i) {
      const Candidate box = i < std::ssize(chosen) ? chosen[i] : Candidate{0, 0};
      set_integer(out[0], row * max_count + i, box.index);
      set_real(out[1], row * max_count + i, box.score);
    }
    set_integer(out[2], row, std::ssize(chosen));
  }
}

}  // namespace ulna::op

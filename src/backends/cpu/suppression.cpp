#include "ops/suppression.hpp"

#include <algorithm>
#include <cmath>

#include "backends/cpu/chosen_boxes.hpp"
#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/ranks.hpp"
#include "backends/cpu/workloads.hpp"

// Candidates are taken best first, and each is held against the boxes chosen so far, a vector of
// them at a time. They are sorted only as far as they are needed.

namespace ulna::cpu {
namespace {

class Suppression final : public Workload {
 public:
  enum : size_t { boxes, scores, iou_threshold, score_threshold, sigma };

  Suppression(const Node& node, const Target& target)
      : op_(*node.op.as<op::NonMaxSuppression>()),
        kernels_(target.kernels<RankingKernels>()),
        classes_(node.input(scores).dim(1)),
        rows_(node.input(scores).dim(0) * classes_),
        count_(node.input(scores).dim(2)),
        most_(std::min(op_.max_count, count_)),
        has_score_threshold_(node.input(score_threshold)),
        groups_offset_(round_up(count_ * (sizeof(int64_t) + sizeof(int32_t)), default_alignment)),
        thread_bytes_(groups_offset_ + ChosenBoxes::bytes_for(count_, most_)),
        threads_(target.threads) {}

  std::vector<MemoryInfo> memory() const override { return {scratch_of(thread_bytes_ * threads_)}; }

  void run(const Invocation& call) const override {
    // The cost depends on the scores. This is for a tenth of them above the threshold.
    const double cycles = 10 * static_cast<double>(count_);
    parallel_for(call.threads, rows_, cycles, [&](Range rows, int thread) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        choose(call, row, call.scratch + thread * thread_bytes_);
      }
    });
  }

 private:
  /// Writes the ranks of the boxes whose scores are high enough, and gives their count.
  int64_t rank_candidates(const Invocation& call, const float* row_scores, int64_t* ranks) const {
    const float least = has_score_threshold_ ? *call.input<float>(score_threshold) : -HUGE_VALF;
    const int64_t count = count_;
    auto* keys = reinterpret_cast<int32_t*>(ranks + count);
    kernels_.keys(row_scores, keys, count);
    int64_t found = 0;
    for (int64_t i = 0; i < count; ++i) {
      ranks[found] = i;
      found += row_scores[i] > least ? 1 : 0;
    }
    for (int64_t i = 0; i < found; ++i) {
      ranks[i] = rank_from(~keys[ranks[i]], ranks[i]);
    }
    return found;
  }

  void choose(const Invocation& call, int64_t row, std::byte* scratch) const {
    const float* corners = call.input<float>(boxes) + row / classes_ * count_ * 4;
    const float* row_scores = call.input<float>(scores) + row * count_;
    const float limit = *call.input<float>(iou_threshold);
    int32_t* chosen_indices = call.output<int32_t>(0) + row * op_.max_count;
    float* chosen_scores = call.output<float>(1) + row * op_.max_count;
    auto* ranks = reinterpret_cast<int64_t*>(scratch);
    ChosenBoxes chosen_boxes(kernels_, scratch + groups_offset_);

    const int64_t candidates = rank_candidates(call, row_scores, ranks);
    if (op_.drops_at_threshold ? limit > 0 : limit >= 0) {
      chosen_boxes.make_bands(corners, {ranks, ranks + candidates}, most_);
    }
    int64_t chosen = 0;
    for (int64_t next = 0, sorted = 0; next < candidates && chosen < most_; ++next) {
      if (next == sorted) {
        sorted = std::min(2 * (sorted + most_), candidates);
        std::nth_element(ranks + next, ranks + sorted, ranks + candidates);
        std::sort(ranks + next, ranks + sorted);
      }
      const int64_t index = index_in_rank(ranks[next]);
      const Box box = box_between(corners + 4 * index);
      if (!chosen_boxes.overlap(box, limit, op_.drops_at_threshold)) {
        chosen_boxes.add(box);
        chosen_indices[chosen] = static_cast<int32_t>(index);
        chosen_scores[chosen++] = row_scores[index];
      }
    }
    std::fill(chosen_indices + chosen, chosen_indices + op_.max_count, 0);
    std::fill(chosen_scores + chosen, chosen_scores + op_.max_count, 0.0F);
    call.output<int32_t>(2)[row] = static_cast<int32_t>(chosen);
  }

  op::NonMaxSuppression op_;
  const RankingKernels& kernels_;
  int64_t classes_;
  int64_t rows_;
  int64_t count_;
  int64_t most_;
  bool has_score_threshold_;
  /// A thread's scratch space holds ranks, keys and then the chosen boxes.
  size_t groups_offset_;
  size_t thread_bytes_;
  int threads_;
};

}  // namespace

WorkloadPtr make_suppression(const Node& node, const Target& target) {
  const Value sigma = node.input(Suppression::sigma);
  const bool may_be_soft = sigma && (!sigma.constant() || sigma.constant().reals()[0] > 0);
  return may_be_soft ? nullptr : std::make_shared<Suppression>(node, target);
}

}  // namespace ulna::cpu

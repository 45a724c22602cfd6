// Attention for a few queries, whose time is that of reading the keys and values. They are read
// once, where they lie. The keys are cut into spans, so that a few groups are enough for all
// threads, as in Dao et al.'s Flash-Decoding:
//
//   for each group, and each span of its keys:                   a task
//     products = its rows' queries @ keys
//     weights = exp(score - the row's highest in the span)
//     sums = weights @ values
//   for each row: add the spans' sums, each brought to the highest score of all

#include <algorithm>
#include <cmath>
#include <functional>

#include "backends/cpu/attention/operands.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// With more in a group, a GEMM makes up for its packing.
constexpr int64_t most_direct_rows = 8;

/// Their values stay in the first-level cache for all rows, if a head has 64 or so.
constexpr int64_t span_keys = 96;

/// With a vector's room after the last.
constexpr int64_t span_stride = span_keys + 16;

class DirectAttention final : public Workload {
 public:
  DirectAttention(const AttentionOperands& operands, const Target& target)
      : in_(operands),
        kernels_(target.kernels<AttentionKernels>()),
        rows_(in_.heads_per_group * in_.queries),
        most_spans_(ceil_div(in_.most_keys, span_keys)) {}

  std::vector<MemoryInfo> memory() const override {
    const int64_t parts = in_.groups * most_spans_ * rows_;
    return {{MemoryInfo::scratch, static_cast<size_t>(parts * part_floats() * float_bytes)}};
  }

  void run(const Invocation& call) const override {
    // Only those spans are visited that some query sees.
    Range spans{most_spans_, 0};
    for (int64_t group = 0; group < in_.groups; ++group) {
      const int64_t length = in_.length_of(call, group);
      spans = {std::min(spans.begin, in_.keys_of({0, 0}, length).begin / span_keys),
               std::max(spans.end, ceil_div(length, span_keys))};
    }
    spans.begin = std::min(spans.begin, most_spans_ - 1);
    spans.end = std::max(spans.end, spans.begin + 1);
    const int64_t span_bytes = span_keys * (in_.depth + in_.width) * float_bytes;
    const double cycles = static_cast<double>(span_bytes) / cost::memory_bytes_per_cycle;
    parallel_for(call.threads, in_.groups * spans.size(), cycles, [&](Range tasks, int) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        const int64_t span = spans.begin + task % spans.size();
        attend(call, task / spans.size(), span, span == spans.begin);
      }
    });
    for (int64_t group = 0; group < in_.groups; ++group) {
      for (int64_t row = 0; row < rows_; ++row) {
        join(call, group, row, spans);
      }
    }
  }

 private:
  /// What a span gives a row: its highest score, its total weight, and then its sums.
  enum : int64_t { highest_at, total_at, sums_at };
  int64_t part_floats() const { return sums_at + in_.width; }

  float* part_of_row(const Invocation& call, int64_t group, int64_t row, int64_t span) const {
    return reinterpret_cast<float*>(call.scratch) +
           ((group * rows_ + row) * most_spans_ + span) * part_floats();
  }

  AttentionOperands::Row row_of(int64_t group, int64_t row) const {
    return {group * in_.heads_per_group + row / in_.queries, row % in_.queries};
  }

  void attend(const Invocation& call, int64_t group, int64_t span, bool counts_sink) const {
    const int64_t length = in_.length_of(call, group);
    const int64_t first = std::min(span * span_keys, length);
    const Range part{first, std::min(first + span_keys, length)};
    const CacheRows keys{in_.keys(call, group) + first * in_.k.row_stride(), part.size(),
                         in_.k.row_stride(), in_.depth};
    const CacheRows values{in_.values(call, group) + first * in_.v.row_stride(), part.size(),
                           in_.v.row_stride(), in_.width};
    const float* queries[most_direct_rows];
    for (int64_t row = 0; row < rows_; ++row) {
      queries[row] = in_.query(call, row_of(group, row));
    }
    float scores[most_direct_rows * span_stride];
    kernels_.score(queries, rows_, keys, values, scores, span_stride);
    for (int64_t row = 0; row < rows_; ++row) {
      float* weights = scores + row * span_stride;
      const Weighing weighing =
          in_.weigh(call, row_of(group, row), length, part, counts_sink, weights);
      float* result = part_of_row(call, group, row, span);
      result[highest_at] = weighing.highest;
      result[total_at] = weighing.total;
      kernels_.mix(weights, values, result + sums_at);
    }
  }

  void join(const Invocation& call, int64_t group, int64_t row, Range spans) const {
    float* parts = part_of_row(call, group, row, spans.begin);
    const auto at = [&](int64_t span, int64_t field) -> float& {
      return parts[span * part_floats() + field];
    };
    float highest = -INFINITY;
    for (int64_t span = 0; span < spans.size(); ++span) {
      highest = std::max(highest, at(span, highest_at));
    }
    double total = 0;
    for (int64_t span = 0; span < spans.size(); ++span) {
      // From here on it is the span's weight.
      float& weight = at(span, highest_at);
      weight = weight == highest ? 1 : std::exp(weight - highest);
      total += double{weight} * at(span, total_at);
    }
    const float factor = in_.factor_for(static_cast<float>(total));
    float* y = in_.result(call, row_of(group, row));
    for (int64_t first = 0; first < spans.size(); first += span_keys) {
      const int64_t count = std::min(span_keys, spans.size() - first);
      float weights[span_keys];
      for (int64_t span = 0; span < count; ++span) {
        weights[span] = factor == 0 ? 0 : factor * at(first + span, highest_at);
      }
      float* sums = first == 0 ? y : &at(0, sums_at);
      kernels_.mix(weights, {&at(first, sums_at), count, part_floats(), in_.width}, sums);
      if (first > 0) {
        std::transform(y, y + in_.width, sums, y, std::plus());
      }
    }
  }

  AttentionOperands in_;
  const AttentionKernels& kernels_;
  /// Of a group.
  int64_t rows_;
  int64_t most_spans_;
};

}  // namespace

WorkloadPtr make_direct_attention(const AttentionOperands& operands, const Target& target) {
  const bool suits = operands.heads_per_group * operands.queries <= most_direct_rows &&
                     operands.k.column_stride() == 1 && operands.v.column_stride() == 1 &&
                     operands.depth <= most_float_products;
  return suits ? std::make_shared<DirectAttention>(operands, target) : nullptr;
}

}  // namespace ulna::cpu

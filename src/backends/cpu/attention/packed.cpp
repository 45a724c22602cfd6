// Attention for many queries, as two GEMMs:
//
//   for each group, or band of its rows if groups are few:       a task
//     pack the keys and the values as panels
//     for each few queries of a head:
//       products = queries @ the keys that any of them sees
//       weights = exp(score - the row's highest), in place       kernels/attention.cpp
//       results = weights @ values
//       results *= 1 / the row's total                           cheaper than scaling the weights
//
// A few whole rows of scores fit in the cache, so there is no need for the running maximum that a
// GPU keeps. In bf16, the operands of both GEMMs are rounded, and the scores stay floats.

#include <algorithm>

#include "backends/cpu/attention/operands.hpp"
#include "backends/cpu/bfloat_operands.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// Whole tiles of either height, and few enough that their scores stay in the cache.
constexpr int64_t queries_at_once = 24;

/// Packing a vector costs about as much as multiplying it by this many rows.
constexpr int64_t packing_rows = 8;
constexpr double cycles_per_packed_vector = 0.7;

/// Products of bfloat16s are summed in one float, whose error at this length is still below theirs.
constexpr int64_t most_bfloat_terms = 1 << 16;

std::optional<BfloatOperands> bfloats_for(const AttentionOperands& in, const Target& target) {
  const bool suits =
      target.precision == Precision::bf16 && std::max(in.depth, in.most_keys) <= most_bfloat_terms;
  return suits ? std::optional(BfloatOperands(target.isa)) : std::nullopt;
}

class PackedAttention final : public Workload {
 public:
  PackedAttention(const AttentionOperands& operands, const Target& target)
      : in_(operands),
        gemm_(target.kernels<GemmKernels>()),
        multiply_(target.kernels<ElementwiseKernels>().binary(op::BinaryKind::multiply)),
        bfloats_(bfloats_for(operands, target)),
        isa_(target.isa),
        threads_(target.threads),
        blocks_per_head_(ceil_div(in_.queries, queries_at_once)),
        bands_(in_.groups % threads_ == 0 || in_.groups > 4 * threads_
                   ? 1
                   : std::min(threads_, blocks_per_head_ * in_.heads_per_group)) {
    const Packed most = packed(in_.most_keys, nullptr);
    panel_bytes_ = most.key_layout.bytes() + most.value_layout.bytes();
    const int64_t row_bytes = most.score_stride * float_bytes + (bfloats_ ? most.query_bytes() : 0);
    thread_bytes_ =
        round_up(panel_bytes_ + queries_at_once * row_bytes, int64_t{default_alignment});
  }

  std::vector<MemoryInfo> memory() const override {
    return {{MemoryInfo::scratch, static_cast<size_t>(threads_ * thread_bytes_)}};
  }

  void run(const Invocation& call) const override {
    // A task must not throw, so a length that is out of range is refused first.
    for (int64_t group = 0; group < in_.groups; ++group) {
      in_.length_of(call, group);
    }
    const int64_t rows = in_.queries * in_.heads_per_group / bands_ + packing_rows;
    const int64_t vectors = panel_bytes_ / float_bytes / gemm_.lanes;
    const double cycles = static_cast<double>(vectors * rows) * cycles_per_packed_vector;
    parallel_for(call.threads, in_.groups * bands_, cycles, [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        attend(call, task / bands_, task % bands_, call.scratch + thread * thread_bytes_);
      }
    });
  }

 private:
  /// A thread's scratch: a group's keys, its values, the scores, and any rounded queries.
  struct Packed {
    PanelLayout key_layout;
    PanelLayout value_layout;
    int64_t score_stride;
    std::byte* keys;

    std::byte* values() const { return keys + key_layout.bytes(); }
    float* scores() const { return reinterpret_cast<float*>(values() + value_layout.bytes()); }
    std::byte* queries() const {
      return reinterpret_cast<std::byte*>(scores() + queries_at_once * score_stride);
    }
    int64_t query_bytes() const { return key_layout.k_groups() * k_group_bytes; }
  };

  int64_t k_groups(int64_t depth) const { return bfloats_ ? bfloats_->k_groups(depth) : depth; }

  void pack(const BfloatOperands::Matrix& matrix, const PanelLayout& layout,
            std::byte* panels) const {
    if (bfloats_) {
      return bfloats_->pack(matrix, layout, panels);
    }
    layout.pack(reinterpret_cast<const std::byte*>(matrix.data), matrix.depth_stride * float_bytes,
                matrix.column_stride * float_bytes, {0, layout.columns()}, panels);
  }

  /// The rows are floats. If they have to be rounded, that goes to `spare`.
  void multiply(GemmArgs args, std::byte* spare, int64_t spare_stride) const {
    if (bfloats_) {
      args.rows = bfloats_->round(args.rows, spare, spare_stride);
    }
    gemm_[bfloats_ ? Dot::bfloats : Dot::floats](args);
  }

  Packed packed(int64_t length, std::byte* scratch) const {
    const PanelLayout keys(k_groups(in_.depth), std::max<int64_t>(length, 1), isa_);
    return {keys, PanelLayout(k_groups(length), in_.width, isa_),
            keys.padded_columns() + gemm_.lanes, scratch};
  }

  void attend(const Invocation& call, int64_t group, int64_t band, std::byte* scratch) const {
    const int64_t length = in_.length_of(call, group);
    const Packed panels = packed(length, scratch);
    if (length > 0) {
      pack({in_.keys(call, group), in_.k.column_stride(), in_.k.row_stride(), in_.depth},
           panels.key_layout, panels.keys);
      pack({in_.values(call, group), in_.v.row_stride(), in_.v.column_stride(), length},
           panels.value_layout, panels.values());
    }
    // Bands take turns, since later queries may see more keys.
    for (int64_t block = band; block < blocks_per_head_ * in_.heads_per_group; block += bands_) {
      const int64_t head = group * in_.heads_per_group + block / blocks_per_head_;
      attend_block(call, {head, block % blocks_per_head_ * queries_at_once}, length, panels);
    }
  }

  void attend_block(const Invocation& call, AttentionOperands::Row first, int64_t length,
                    const Packed& panels) const {
    const int64_t count = std::min(queries_at_once, in_.queries - first.query);
    const int64_t panel = panels.key_layout.panel_columns();
    const Range seen{in_.keys_of(first, length).begin / panel * panel,
                     in_.keys_of({first.head, first.query + count - 1}, length).end};
    float* scores = panels.scores();
    if (seen.size() > 0) {
      const Range whole_panels{seen.begin, std::min(round_up(seen.end, panel), length)};
      multiply({float_rows(in_.query(call, first), count, in_.q.row_stride(), in_.depth),
                panels.key_layout.view(panels.keys, whole_panels),
                float_output(scores, panels.score_stride)},
               panels.queries(), panels.query_bytes());
    }
    float factors[queries_at_once];
    for (int64_t row = 0; row < count; ++row) {
      const Weighing weighing = in_.weigh(call, {first.head, first.query + row}, length, seen, true,
                                          scores + row * panels.score_stride);
      factors[row] = in_.factor_for(weighing.total);
    }
    float* results = in_.result(call, first);
    const int64_t stride = in_.y.row_stride();
    if (seen.size() > 0) {
      GemmPanels values = panels.value_layout.view(panels.values(), {0, in_.width});
      values.first_k_group = k_groups(seen.begin);
      multiply({float_rows(scores, count, panels.score_stride, seen.size()), values,
                float_output(results, stride)},
               reinterpret_cast<std::byte*>(scores), panels.score_stride * float_bytes);
    } else {
      for (int64_t row = 0; row < count; ++row) {
        std::fill_n(results + row * stride, in_.width, 0.0F);
      }
    }
    multiply_({results, stride}, {factors, 1, true}, results, stride, count, in_.width);
  }

  AttentionOperands in_;
  const GemmKernels& gemm_;
  ElementwiseKernels::Binary multiply_;
  std::optional<BfloatOperands> bfloats_;
  Isa isa_;
  int64_t threads_;
  int64_t blocks_per_head_;
  int64_t bands_;
  /// For the most keys that there can be.
  int64_t panel_bytes_;
  int64_t thread_bytes_;
};

}  // namespace

WorkloadPtr make_packed_attention(const AttentionOperands& operands, const Target& target) {
  return std::make_shared<PackedAttention>(operands, target);
}

}  // namespace ulna::cpu

// Attention (ops/attention.hpp) as one workload, so that the matrix of scores never exists. It
// would be the largest tensor of a transformer, and would go to memory and back three times.
//
//   for each head, or band of its queries if heads are few:      a task
//     pack the keys and the values as GEMM panels
//     for each few queries:
//       products = queries @ keys
//       weights = exp(score - the row's highest), in place       kernels/attention.cpp
//       results = weights @ values
//       results *= 1 / the row's total                           cheaper than scaling the weights
//
// A few whole rows of scores fit in the cache, so there is no need for the running maximum that a
// GPU keeps. The transposes round the op become strides of its operands and result.

#include "ops/attention.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "backends/cpu/kernels/attention.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/cpu/matrices.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// Whole tiles of either height, and few enough that their scores stay in the cache.
constexpr int64_t queries_at_once = 24;

/// What a row's results are multiplied by. The weights of a row that is to be zeroed are cleared.
float settle_row(std::span<float> weights, float total, op::ZeroedRows zeroed) {
  if (total == 0) {
    return zeroed == op::ZeroedRows::none ? NAN : 0;
  }
  if (std::isnan(total) && zeroed == op::ZeroedRows::undefined) {
    std::fill(weights.begin(), weights.end(), 0.0F);
    return 0;
  }
  return 1 / total;
}

class FusedAttention final : public Workload {
 public:
  FusedAttention(const Node& node, const Neighbours& neighbours, const Target& target, Fused& fused)
      : gemm_(target.kernels<GemmKernels>()),
        weigh_(target.kernels<AttentionKernels>().weigh),
        multiply_(target.kernels<ElementwiseKernels>().binary(op::BinaryKind::multiply)),
        op_(*node.op.as<op::Attention>()),
        heads_(subrange(node.input(0).shape(), 0, 2)),
        key_heads_(subrange(node.input(1).shape(), 0, 2)),
        queries_(node.input(0).dim(2)),
        keys_(node.input(1).dim(3), node.input(1).dim(2), target.isa),
        values_(node.input(2).dim(2), node.input(2).dim(3), target.isa),
        q_(read_matrices(node.input(0), 2, Contiguous::rows, neighbours, fused)),
        k_(read_matrices(node.input(1), 2, Contiguous::rows_or_columns, neighbours, fused)),
        v_(read_matrices(node.input(2), 2, Contiguous::rows_or_columns, neighbours, fused)),
        y_(write_matrices(node.output(), neighbours, fused)),
        bias_(read_for_scores(node.input(op::Attention::bias_slot), fused)),
        visible_(read_for_scores(node.input(op::Attention::visible_slot), fused)),
        threads_(target.threads) {}

  std::vector<MemoryInfo> memory() const override {
    return {{MemoryInfo::scratch, static_cast<size_t>(threads_ * thread_bytes())}};
  }

  void run(const Invocation& call) const override {
    const int64_t heads = heads_.count();
    const int64_t bands = heads % threads_ == 0 || heads > 4 * threads_
                              ? 1
                              : std::min(threads_, ceil_div(queries_, queries_at_once));
    const int64_t packed_vectors = (keys_.bytes() + values_.bytes()) / float_bytes / gemm_.lanes;
    const double cycles = static_cast<double>(packed_vectors * (queries_ / bands + 8)) * 0.7;
    parallel_for(call.threads, heads * bands, cycles, [&](Range tasks, int thread) {
      for (int64_t task = tasks.begin; task < tasks.end; ++task) {
        attend(call, task / bands, part_of(queries_, task % bands, bands),
               call.scratch + thread * thread_bytes());
      }
    });
  }

 private:
  /// For an optional operand that broadcasts to the scores.
  std::optional<Matrices> read_for_scores(Value operand, Fused& fused) const {
    if (!operand) {
      return std::nullopt;
    }
    const Shape scores = concatenate(heads_, {queries_, keys_.columns()});
    return Matrices{add_input(fused.inputs, operand), 0,
                    broadcast_strides(operand.shape(), scores)};
  }

  template <class T>
  const T* head_of(const Invocation& call, const std::optional<Matrices>& operand,
                   int64_t head) const {
    return operand ? call.input<T>(operand->slot) + operand->offset_of(head, heads_) : nullptr;
  }

  /// A thread has its packed keys and values, and its scores.
  int64_t thread_bytes() const {
    const int64_t scores = queries_at_once * keys_.padded_columns() * float_bytes;
    return round_up(keys_.bytes() + values_.bytes() + scores, int64_t{default_alignment});
  }

  void attend(const Invocation& call, int64_t head, Range queries, std::byte* scratch) const {
    std::byte* keys = scratch;
    std::byte* values = keys + keys_.bytes();
    auto* scores = reinterpret_cast<float*>(values + values_.bytes());
    const int64_t key_head = head / (heads_[1] / key_heads_[1]);
    const auto start_of = [&](const Matrices& matrices) {
      return call.input(matrices.slot) + matrices.offset_of(key_head, key_heads_) * float_bytes;
    };
    keys_.pack(start_of(k_), k_.column_stride() * float_bytes, k_.row_stride() * float_bytes,
               {0, keys_.columns()}, keys);
    values_.pack(start_of(v_), v_.row_stride() * float_bytes, v_.column_stride() * float_bytes,
                 {0, values_.columns()}, values);

    const float* q = call.input<float>(q_.slot) + q_.offset_of(head, heads_);
    const auto* bias = head_of<float>(call, bias_, head);
    const auto* visible = head_of<uint8_t>(call, visible_, head);
    float* y = call.output<float>() + y_.offset_of(head, heads_);
    const int64_t width = keys_.padded_columns();
    for (int64_t first = queries.begin; first < queries.end; first += queries_at_once) {
      const int64_t count = std::min(queries_at_once, queries.end - first);
      gemm_[Dot::floats](
          {float_rows(q + first * q_.row_stride(), count, q_.row_stride(), keys_.k_groups()),
           keys_.view(keys, {0, keys_.columns()}), float_output(scores, width)});
      float factors[queries_at_once];
      for (int64_t row = 0; row < count; ++row) {
        const int64_t query = first + row;
        const ScoreTerms terms{op_.scale, op_.fill,
                               bias_ ? bias + query * bias_->row_stride() : nullptr,
                               visible_ ? visible + query * visible_->row_stride() : nullptr};
        const std::span weights(scores + row * width, keys_.columns());
        factors[row] =
            settle_row(weights, weigh_(weights.data(), keys_.columns(), terms), op_.zeroed);
      }
      float* results = y + first * y_.row_stride();
      gemm_[Dot::floats]({float_rows(scores, count, width, values_.k_groups()),
                          values_.view(values, {0, values_.columns()}),
                          float_output(results, y_.row_stride())});
      multiply_({results, y_.row_stride()}, {factors, 1, true}, results, y_.row_stride(), count,
                values_.columns());
    }
  }

  const GemmKernels& gemm_;
  decltype(AttentionKernels::weigh) weigh_;
  ElementwiseKernels::Binary multiply_;
  op::Attention op_;
  /// [batch, heads]
  Shape heads_;
  Shape key_heads_;
  int64_t queries_;
  PanelLayout keys_;
  PanelLayout values_;
  Matrices q_;
  Matrices k_;
  Matrices v_;
  Matrices y_;
  std::optional<Matrices> bias_;
  std::optional<Matrices> visible_;
  int64_t threads_;
};

}  // namespace

std::optional<Fused> fuse_attention(const Node& node, const Neighbours& neighbours,
                                    const Target& target) {
  if (node.op.as<op::Attention>() == nullptr || node.output().dtype() != DataType::float32) {
    return std::nullopt;
  }
  for (const size_t slot : {op::Attention::bias_slot, op::Attention::visible_slot}) {
    const Value mask = node.input(slot);
    if (mask && (mask.rank() == 0 ? 1 : mask.dim(-1)) != node.input(1).dim(2)) {
      return std::nullopt;
    }
  }
  Fused fused{.nodes = {&node}};
  fused.workload = std::make_shared<FusedAttention>(node, neighbours, target, fused);
  return fused;
}

}  // namespace ulna::cpu

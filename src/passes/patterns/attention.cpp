// Recognises softmax(q @ transpose(k)) @ v, where the scores may be scaled, added to and selected
// from in any order before the softmax. A selection stays one: adding -infinity in its place would
// not hide a key that holds NaN.

#include "ops/attention.hpp"

#include <cmath>
#include <numeric>

#include "ops/matmul.hpp"
#include "ops/normalize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"
#include "passes/rewriting/traversal.hpp"

namespace ulna {
namespace {

/// How many scales, masks and reshapes may lie between the product and the softmax.
constexpr int most_score_ops = 6;

/// With axes of 1 in front, up to [batch, heads, rows, columns].
Value at_rank_4(Value x) { return reshape(x, at_rank(x.shape(), 4)); }

/// Whether two shapes differ at most in axes of 1 in front.
bool same_at_rank_4(const Shape& a, const Shape& b) {
  return a.rank() <= 4 && b.rank() <= 4 && at_rank(a, 4) == at_rank(b, 4);
}

Value swap_last_axes(Value x) { return merged_copy(x, transposition(x.shape(), {0, 1, 3, 2})); }

/// The mask, if there is one, for scores whose matrices are regrouped from one shape to another.
Value regrouped(Value mask, const Shape& from, const Shape& to) {
  if (!mask || mask.rank() <= 2 || same_at_rank_4(from, to)) {
    return mask;
  }
  // Its rows and columns can go on broadcasting.
  const Shape matrix = subrange(mask.shape(), mask.rank() - 2, mask.rank());
  const auto with_matrix = [&](const Shape& shape) {
    return concatenate(subrange(shape, 0, shape.rank() - 2), matrix);
  };
  return reshape(broadcast_to(mask, with_matrix(from)), with_matrix(to));
}

Value plus(Value bias, Value term) { return bias ? bias + term : term; }

/// (visible ? scale * product : fill) + bias, as in op::Attention. The methods follow the model's
/// operations on the scores.
struct Scores {
  const Node* product;
  double scale = 1;
  Value visible{};
  float fill = 0;
  Value bias{};

  void regroup(const Shape& from, const Shape& to) {
    visible = regrouped(visible, from, to);
    bias = regrouped(bias, from, to);
  }

  void multiply(double factor) {
    if (bias) {
      move_fill_to_bias();
      bias = bias * factor;
    }
    scale *= factor;
    fill *= static_cast<float>(factor);
  }

  /// scores = kept ? scores : other
  void keep_only(Value kept, float other) {
    if (!bias && (!visible || fill == other)) {
      fill = other;
    } else {
      move_fill_to_bias();
      bias = select(kept, bias, number(other));
    }
    visible = visible ? binary(op::BinaryKind::bitwise_and, visible, kept) : kept;
  }

 private:
  Value number(float value) const { return scalar_like(product->output(), value); }

  void move_fill_to_bias() {
    if (visible && (fill != 0 || !bias)) {
      bias = plus(bias, select(visible, number(0), number(fill)));
      fill = 0;
    }
  }
};

/// The softmax that makes the weights of attention.
struct Weights {
  const Node* softmax;
  op::ZeroedRows zeroed;
};

Linear unscaled(Value x) {
  const std::optional<Linear> linear = as_linear(x);
  return linear && linear->shift == 0 ? *linear : Linear{x};
}

/// How many heads in a row are copies of one, as exporters write grouped-query attention.
int64_t head_repeats(Value x) {
  const Value copied = before_reshape(x);
  const auto* copy = produced_by<op::StridedCopy>(copied);
  if (copy == nullptr) {
    return 1;
  }
  return Traversal(*copy, copied.producer()->input(0).shape()).repeats(x.shape(), 1);
}

Value without_repeats(Value x, int64_t repeats) {
  if (repeats == 1) {
    return x;
  }
  const Value groups = reshape(x, {x.dim(0), -1, repeats, x.dim(2), x.dim(3)});
  op::StridedCopy firsts = op::StridedCopy::identity(groups.shape());
  firsts.shape[2] = 1;
  return reshape(merged_copy(groups, firsts), {x.dim(0), -1, x.dim(2), x.dim(3)});
}

/// Absent if the operands broadcast in a way that Attention does not.
Value attend(const Scores& scores, op::ZeroedRows zeroed, Value v) {
  const Linear queries = unscaled(scores.product->input(0));
  const Linear keys = unscaled(scores.product->input(1));
  const auto scale = static_cast<float>(scores.scale * queries.scale * keys.scale);
  const Value q = at_rank_4(queries.x);
  const bool keys_in_rows = scores.product->op.as<op::MatMul>()->transpose_b;
  const Value k = keys_in_rows ? at_rank_4(keys.x) : swap_last_axes(at_rank_4(keys.x));
  if (!std::isnormal(scale) || k.count() == 0 || q.dim(0) != k.dim(0) || k.dim(0) != v.dim(0) ||
      k.dim(1) != v.dim(1) || q.dim(1) % k.dim(1) != 0) {
    return {};
  }
  const int64_t repeats = std::gcd(head_repeats(k), head_repeats(v));
  return apply(
      op::Attention{scale, scores.fill, zeroed},
      {q, without_repeats(k, repeats), without_repeats(v, repeats), scores.bias, scores.visible});
}

class AttentionFinder {
 public:
  explicit AttentionFinder(const Rewriter& rewriter) : rewriter_(rewriter) {}

  Value replace(const Node& node) const {
    const auto* matmul = node.op.as<op::MatMul>();
    if (matmul == nullptr || node.input(2) || node.output().rank() > 4 ||
        node.output().dtype() != DataType::float32) {
      return {};
    }
    const std::optional<Weights> weights = as_weights(node.input(0));
    if (!weights) {
      return {};
    }
    const Node& softmax = *weights->softmax;
    std::optional<Scores> scores = as_scores(softmax.input(0), 0);
    const Shape& shape = node.input(0).shape();
    if (!scores || !same_at_rank_4(scores->product->output().shape(), shape)) {
      return {};
    }
    node.output().graph().layer = softmax.layer;
    scores->regroup(softmax.output().shape(), shape);
    const Value v = at_rank_4(node.input(1));
    const Value result =
        attend(*scores, weights->zeroed, matmul->transpose_b ? swap_last_axes(v) : v);
    return result ? reshape(result, node.output().shape()) : Value();
  }

 private:
  /// Looks through a reshape that only regroups whole matrices.
  Value before_regrouping(Value x) const {
    const Value source = before_reshape(x);
    const bool regroups = source.rank() >= 2 && x.rank() >= 2 && source.dim(-1) == x.dim(-1) &&
                          source.dim(-2) == x.dim(-2);
    return regroups && rewriter_.readers(x) == 1 ? source : x;
  }

  /// Matches a softmax over rows that nothing else reads. PyTorch follows it with
  /// select(is_nan(y), 0, y), for rows that are masked whole.
  std::optional<Weights> as_weights(Value weights) const {
    weights = before_regrouping(weights);
    int readers = 1;
    op::ZeroedRows zeroed = op::ZeroedRows::none;
    if (const Node* guard = rewriter_.sole_producer<op::Select>(weights)) {
      const Node* test = producer_of(op::UnaryKind::is_nan, guard->input(0));
      if (test == nullptr || test->input(0) != guard->input(2) ||
          rewriter_.readers(test->output()) != 1 || constant_scalar(guard->input(1)) != 0.0 ||
          guard->input(2).shape() != weights.shape()) {
        return std::nullopt;
      }
      weights = guard->input(2);
      readers = 2;
      zeroed = op::ZeroedRows::undefined;
    }
    const auto* softmax = produced_by<op::Softmax>(weights);
    const bool matches = softmax != nullptr && !softmax->logarithm &&
                         softmax->axis == weights.rank() - 1 &&
                         rewriter_.readers(weights) == readers;
    return matches ? std::optional(Weights{weights.producer(), zeroed}) : std::nullopt;
  }

  std::optional<Scores> as_scores(Value value, int depth) const {
    const Node* node = value.producer();
    if (node == nullptr || rewriter_.readers(value) != 1 || depth > most_score_ops) {
      return std::nullopt;
    }
    if (is_any<op::MatMul>(node->op)) {
      return node->input(2) ? std::nullopt : std::optional(Scores{node});
    }
    if (const Value source = before_regrouping(value); source != value) {
      std::optional<Scores> scores = as_scores(source, depth + 1);
      if (scores) {
        scores->regroup(source.shape(), value.shape());
      }
      return scores;
    }
    if (const Linear linear = unscaled(value); linear.x != value) {
      std::optional<Scores> scores = as_scores(linear.x, depth + 1);
      if (scores) {
        scores->multiply(linear.scale);
      }
      return scores;
    }
    const bool selects = is_any<op::Select>(node->op);
    if (!selects && producer_of(op::BinaryKind::add, value) == nullptr) {
      return std::nullopt;
    }
    const size_t first = selects ? 1 : 0;
    const std::optional<Scores> scores = as_masked(*node, first, first + 1, depth);
    return scores ? scores : as_masked(*node, first + 1, first, depth);
  }

  /// Matches an addition or a Select, given which operand is to be the scores and which the other.
  std::optional<Scores> as_masked(const Node& node, size_t slot, size_t other_slot,
                                  int depth) const {
    const Value other = node.input(other_slot);
    const bool selects = is_any<op::Select>(node.op);
    const std::optional<double> fill = selects ? constant_scalar(other) : std::nullopt;
    if (node.input(slot).count() != node.output().count() || (selects && !fill)) {
      return std::nullopt;
    }
    std::optional<Scores> scores = as_scores(node.input(slot), depth + 1);
    if (scores && fill) {
      const Value condition = node.input(0);
      scores->keep_only(slot == 1 ? condition : unary(op::UnaryKind::logical_not, condition),
                        static_cast<float>(*fill));
    } else if (scores) {
      scores->bias = plus(scores->bias, other);
    }
    return scores;
  }

  const Rewriter& rewriter_;
};

}  // namespace

void recognize_attention(Graph& graph) {
  if (has_any<op::Softmax>(graph)) {
    Rewriter rewriter(graph);
    const AttentionFinder finder(rewriter);
    rewriter.sweep([&](const Node& node) { return finder.replace(node); });
  }
}

}  // namespace ulna

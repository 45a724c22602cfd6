// Recognises layer and RMS normalisation written out as arithmetic. A scale and bias that follow
// stay as they are, for the affine pass to fold.

#include "ops/normalize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/copies.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

using op::BinaryKind;
using op::UnaryKind;

/// What a value is the mean of, if it is a mean over just these axes.
Value averaged(Value value, const Dims& axes) {
  const auto* reduce = produced_by<op::Reduce>(value);
  const bool matches =
      reduce != nullptr && reduce->kind == op::ReduceKind::mean && reduce->axes == axes;
  return matches ? value.producer()->input(0) : Value();
}

/// What a value is the square of.
Value squared(Value value) {
  const Node* product = producer_of(BinaryKind::multiply, value);
  return product != nullptr && product->input(0) == product->input(1) ? product->input(0) : Value();
}

/// x, if the value is x - mean(x).
Value centred(Value value, const Dims& axes) {
  const Node* difference = producer_of(BinaryKind::subtract, value);
  if (difference == nullptr || averaged(difference->input(1), axes) != difference->input(0)) {
    return {};
  }
  return difference->input(0);
}

/// sqrt(mean(terms^2) + epsilon)
struct Deviation {
  Value terms;
  Dims axes;
  double epsilon;
};

/// Matches what the root is taken of.
std::optional<Deviation> as_variance(Value value) {
  const Linear sum = as_linear(value).value_or(Linear{value});
  const auto* reduce = produced_by<op::Reduce>(sum.x);
  if (reduce == nullptr || sum.scale != 1 || sum.shift < 0) {
    return std::nullopt;
  }
  const Value terms = squared(averaged(sum.x, reduce->axes));
  return terms ? std::optional(Deviation{terms, reduce->axes, sum.shift}) : std::nullopt;
}

std::optional<Deviation> as_deviation(Value value) {
  const Node* root = producer_of(UnaryKind::sqrt, value);
  return root != nullptr ? as_variance(root->input(0)) : std::nullopt;
}

std::optional<Deviation> as_inverse_deviation(Value value) {
  if (const Node* root = producer_of(UnaryKind::rsqrt, value)) {
    return as_variance(root->input(0));
  }
  if (const Node* reciprocal = producer_of(UnaryKind::reciprocal, value)) {
    return as_deviation(reciprocal->input(0));
  }
  const Node* quotient = producer_of(BinaryKind::divide, value);
  if (quotient != nullptr && constant_scalar(quotient->input(0)) == 1.0 &&
      quotient->input(1).shape() == value.shape()) {
    return as_deviation(quotient->input(1));
  }
  return std::nullopt;
}

/// terms / deviation. Several axes must be next to each other, and are made into one.
Value normalize(const Deviation& deviation) {
  const Dims& axes = deviation.axes;
  const Value uncentred = centred(deviation.terms, axes);
  const Value x = uncentred ? uncentred : deviation.terms;
  if (axes.rank() == 0 || x.dtype() != DataType::float32) {
    return {};
  }
  const int first = static_cast<int>(*std::min_element(axes.begin(), axes.end()));
  const int end = static_cast<int>(*std::max_element(axes.begin(), axes.end())) + 1;
  if (end - first != axes.rank()) {
    return {};
  }
  Shape merged = subrange(x.shape(), 0, first);
  merged.push_back(count_between(x.shape(), first, end));
  merged = concatenate(merged, subrange(x.shape(), end, x.rank()));
  const op::Normalize op{first, static_cast<float>(deviation.epsilon), x == uncentred};
  return reshape(apply(op, {reshape(x, merged)}), x.shape());
}

/// gain / deviation, where the gain is a constant and may be absent.
struct Multiplier {
  Deviation deviation;
  Value gain;

  Value apply() const {
    const Value result = normalize(deviation);
    return result && gain ? result * gain : result;
  }
};

std::optional<Multiplier> as_multiplier(Value value) {
  Value gain;
  if (const Node* product = producer_of(BinaryKind::multiply, value)) {
    const size_t constant = is_static(product->input(0)) ? 0 : 1;
    gain = product->input(constant);
    value = product->input(1 - constant);
  }
  const std::optional<Deviation> deviation = as_inverse_deviation(value);
  if (!deviation || (gain && !is_static(gain))) {
    return std::nullopt;
  }
  return Multiplier{*deviation, gain};
}

/// terms * (gain / deviation)
Value match_product(Value terms, Value factor) {
  const std::optional<Multiplier> multiplier = as_multiplier(factor);
  return multiplier && multiplier->deviation.terms == terms ? multiplier->apply() : Value();
}

/// The other factor of a product that has this one.
Value cofactor(Value value, Value factor) {
  const Node* product = producer_of(BinaryKind::multiply, value);
  if (product == nullptr || (product->input(0) != factor && product->input(1) != factor)) {
    return {};
  }
  return product->input(product->input(0) == factor ? 1 : 0);
}

/// TensorFlow's form: x * m + (bias - mean * m), where m is gain / deviation.
Value match_sum(Value scaled, Value shift) {
  const Node* product = producer_of(BinaryKind::multiply, scaled);
  const Node* difference = producer_of(BinaryKind::subtract, shift);
  if (product == nullptr || difference == nullptr || !is_static(difference->input(0))) {
    return {};
  }
  for (const Value factor : product->inputs) {
    const std::optional<Multiplier> multiplier = as_multiplier(factor);
    if (!multiplier) {
      continue;
    }
    const Deviation& deviation = multiplier->deviation;
    const Value x = cofactor(scaled, factor);
    const Value mean = cofactor(difference->input(1), factor);
    if (centred(deviation.terms, deviation.axes) == x && averaged(mean, deviation.axes) == x) {
      const Value result = multiplier->apply();
      return result ? result + difference->input(0) : Value();
    }
  }
  return {};
}

/// Instance normalisation comes as reshapes to [N, C, pixels] and back. After a convolution it is
/// put as [N, pixels, C], so that the image can stay channels-last.
Value normalize_channels_last(const Node& node) {
  const auto* op = produced_by<op::Normalize>(node.input(0));
  if (op == nullptr) {
    return {};
  }
  const Node& normalize = *node.input(0).producer();
  const Value rows = normalize.input(0);
  const Value x = before_reshape(rows);
  const auto* copy = produced_by<op::StridedCopy>(x);
  if (copy == nullptr || x.shape() != node.output().shape() || x.rank() < 4 || rows.rank() != 3 ||
      copy->axes[1] != x.rank() - 1 || subrange(rows.shape(), 0, 2) != subrange(x.shape(), 0, 2) ||
      op->axis != 2 || normalize.input(1) || normalize.input(2)) {
    return {};
  }
  const Value image = channels_last(x);
  x.graph().layer = normalize.layer;
  const Value pixels = reshape(image, {x.dim(0), -1, x.dim(1)});
  const Value result = apply(op::Normalize{1, op->epsilon, op->centred}, {pixels});
  return channels_first(reshape(result, image.shape()));
}

Value replace(const Node& node) {
  if (is_any<op::Reshape>(node.op)) {
    return normalize_channels_last(node);
  }
  const auto* binary = node.op.as<op::Binary>();
  if (binary == nullptr) {
    return {};
  }
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (binary->kind == BinaryKind::divide) {
    const std::optional<Deviation> deviation = as_deviation(b);
    return deviation && deviation->terms == a ? normalize(*deviation) : Value();
  }
  if (binary->kind != BinaryKind::multiply && binary->kind != BinaryKind::add) {
    return {};
  }
  const auto match = binary->kind == BinaryKind::multiply ? match_product : match_sum;
  const Value result = match(a, b);
  return result ? result : match(b, a);
}

}  // namespace

void recognize_normalization(Graph& graph) {
  if (has_any<op::Reduce, op::Normalize>(graph)) {
    Rewriter(graph).sweep(&replace);
  }
}

}  // namespace ulna

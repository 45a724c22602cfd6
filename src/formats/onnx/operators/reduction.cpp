#include <cmath>

#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

using op::ReduceKind;
using op::UnaryKind;

/// The axes to reduce and whether they stay, as every Reduce operator gives them.
class Reduction {
 public:
  explicit Reduction(const Call& call)
      : axes_(call.list("axes", 1).value_or(std::vector<int64_t>())),
        keep_dims_(call.node.flag("keepdims", true)) {
    if (axes_.rank() == 0 && !call.node.flag("noop_with_empty_axes")) {
      axes_ = all_axes(call.input(0).rank());
    }
  }

  Value operator()(ReduceKind kind, Value x) const { return reduce(kind, x, axes_, keep_dims_); }
  Value keeping_dims(ReduceKind kind, Value x) const { return reduce(kind, x, axes_, true); }

 private:
  Dims axes_;
  bool keep_dims_;
};

/// Integer inputs are allowed even where the formula needs real numbers.
Value real_input(const Call& call) {
  const Value x = call.input(0);
  return is_float(x.dtype()) ? widened(x) : cast(x, DataType::float64);
}

template <ReduceKind kind>
Value lower_reduce(const Call& call) {
  return Reduction(call)(kind, call.input(0));
}

Value lower_l1(const Call& call) {
  return Reduction(call)(ReduceKind::sum, unary(UnaryKind::abs, call.input(0)));
}

Value lower_sum_square(const Call& call) {
  return Reduction(call)(ReduceKind::sum, call.input(0) * call.input(0));
}

Value lower_l2(const Call& call) {
  const Value x = real_input(call);
  return cast(unary(UnaryKind::sqrt, Reduction(call)(ReduceKind::sum, x * x)),
              call.input(0).dtype());
}

Value lower_log_sum(const Call& call) {
  const Value sum = Reduction(call)(ReduceKind::sum, real_input(call));
  return cast(unary(UnaryKind::log, sum), call.input(0).dtype());
}

Value lower_log_sum_exp(const Call& call) {
  const Reduction reduction(call);
  const Value x = real_input(call);
  // Taking the largest element out keeps the exponentials in range, unless it is infinite.
  const Value largest = reduction.keeping_dims(ReduceKind::max, x);
  const Value is_finite = less(unary(UnaryKind::abs, largest), scalar_like(x, INFINITY));
  const Value shift = select_or(is_finite, largest, 0);
  const Value sum = reduction(ReduceKind::sum, unary(UnaryKind::exp, x - shift));
  return cast(unary(UnaryKind::log, sum) + reshape(shift, sum.shape()), call.input(0).dtype());
}

template <bool largest>
Value lower_arg(const Call& call) {
  return arg_reduce(call.input(0), call.node.integer("axis", 0), largest,
                    call.node.flag("keepdims", true), call.node.flag("select_last_index"));
}

template <ReduceKind kind>
Value lower_cumulative(const Call& call) {
  const Value x = call.input(0);
  const int axis = normalize_axis(call.known_integer(call.input(1)), x.rank());
  return apply(op::Scan{kind, axis, call.node.flag("exclusive"), call.node.flag("reverse")}, {x});
}

/// The results are always sorted, which `sorted` = 0 allows too.
Value lower_top_k(const Call& call) {
  const Value x = call.input(0);
  const std::vector<int64_t> k = call.required_list("k", 1);
  require(k.size() == 1, "k must be one number, but is [{}]", join(k));
  const int axis = normalize_axis(call.node.integer("axis", -1), x.rank());
  return call.set_outputs(
      call.graph().add(op::TopK{axis, k[0], call.node.flag("largest", true)}, {x}));
}

/// The loss of log-probabilities [N, C, ...] against the target classes [N, ...].
Value likelihood_loss(const Call& call, Value log_probabilities) {
  Value target = call.input(1);
  Value counts = full(call.graph(), {DataType::boolean, target.shape()}, 1);
  if (call.node.has("ignore_index")) {
    counts = binary(op::BinaryKind::not_equal, target,
                    scalar_like(target, call.node.integer("ignore_index")));
    target = select_or(counts, target, 0);
  }
  const Value picked = squeeze(gather_elements(log_probabilities, unsqueeze(target, {1}), 1), {1});
  const Value weights = call.input(2) ? gather(call.input(2), target, 0) : scalar_like(picked, 1);
  const Value losses = select_or(counts, -picked * weights, 0);

  const std::string_view reduction = call.node.text("reduction", "mean");
  if (reduction == "none") {
    return losses;
  }
  const auto total = [](Value x) { return reduce(ReduceKind::sum, x, all_axes(x.rank()), false); };
  return reduction == "sum" ? total(losses) : total(losses) / total(select_or(counts, weights, 0));
}

Value lower_likelihood_loss(const Call& call) { return likelihood_loss(call, call.input(0)); }

Value lower_cross_entropy_loss(const Call& call) {
  const Value log_probabilities = softmax(call.input(0), 1, true);
  call.set_output(1, log_probabilities);
  return likelihood_loss(call, log_probabilities);
}

constexpr std::string_view arg_attributes = "axis keepdims select_last_index";
constexpr std::string_view loss_attributes = "ignore_index reduction=none|sum|mean";
constexpr std::string_view reduce_attributes = "axes keepdims noop_with_empty_axes";

constexpr Operator reduction_table[] = {
    {"ArgMax", lower_arg<true>, arg_attributes},
    {"ArgMin", lower_arg<false>, arg_attributes},
    {"CumProd", lower_cumulative<ReduceKind::product>, "exclusive reverse"},
    {"CumSum", lower_cumulative<ReduceKind::sum>, "exclusive reverse"},
    {"NegativeLogLikelihoodLoss", lower_likelihood_loss, loss_attributes},
    {"ReduceL1", lower_l1, reduce_attributes},
    {"ReduceL2", lower_l2, reduce_attributes},
    {"ReduceLogSum", lower_log_sum, reduce_attributes},
    {"ReduceLogSumExp", lower_log_sum_exp, reduce_attributes},
    {"ReduceMax", lower_reduce<ReduceKind::max>, reduce_attributes},
    {"ReduceMean", lower_reduce<ReduceKind::mean>, reduce_attributes},
    {"ReduceMin", lower_reduce<ReduceKind::min>, reduce_attributes},
    {"ReduceProd", lower_reduce<ReduceKind::product>, reduce_attributes},
    {"ReduceSum", lower_reduce<ReduceKind::sum>, reduce_attributes},
    {"ReduceSumSquare", lower_sum_square, reduce_attributes},
    {"SoftmaxCrossEntropyLoss", lower_cross_entropy_loss, loss_attributes},
    {"TopK", lower_top_k, "axis k largest sorted"},
};

}  // namespace

Operators reduction_operators() { return reduction_table; }

}  // namespace ulna::onnx

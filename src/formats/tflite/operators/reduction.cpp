// Reductions, and operators that normalise, rank or accumulate along an axis.

#include <limits>

#include "builder/composites.hpp"
#include "formats/tflite/definition.hpp"

namespace ulna::tflite {
namespace {

using op::ReduceKind;

/// Axes may repeat. An empty list reduces nothing, and nor does any list on a scalar.
template <ReduceKind kind>
void reduce_axes(const Call& call) {
  const Value x = call.input(0);
  Dims axes;
  for (const int64_t axis : call.integers(1)) {
    if (x.rank() > 0 && !contains(axes, normalize_axis(axis, x.rank()))) {
      axes.push_back(normalize_axis(axis, x.rank()));
    }
  }
  call.set_output(reduce(kind, x, axes, call.options<schema::ReducerOptions>().keep_dims()));
}

/// Stored values are in the same order as real ones.
template <bool largest>
void arg_extreme(const Call& call) {
  const Value indices = arg_reduce(call.stored(0), call.integer(1), largest, false);
  call.set_stored(cast(indices, call.output_type()));
}

void top_k(const Call& call) {
  const Value x = call.stored(0);
  const Values best =
      call.graph().add(op::TopK{normalize_axis(-1, x.rank()), call.integer(1)}, {x});
  call.set_stored(best[0], 0);
  call.set_stored(cast(best[1], call.output_type(1)), 1);
}

void cumsum(const Call& call) {
  const auto& options = call.options<schema::CumsumOptions>();
  const Value x = call.input(0);
  const int axis = normalize_axis(call.integer(1), x.rank());
  call.set_output(
      apply(op::Scan{ReduceKind::sum, axis, options.exclusive(), options.reverse()}, {x}));
}

void scaled_softmax(const Call& call) {
  const float beta = call.options<schema::SoftmaxOptions>().beta();
  call.set_output(softmax(call.input(0) * beta, -1));
}

void log_softmax(const Call& call) { call.set_output(softmax(call.input(0), -1, true)); }

void l2_normalization(const Call& call) {
  constexpr float smallest_norm = 1e-6F;
  const Value x = call.input(0);
  const Value norm = unary(op::UnaryKind::sqrt, reduce(ReduceKind::sum, x * x, {-1}, true));
  call.set_activated<schema::L2NormOptions>(
      x / clamp(norm, smallest_norm, std::numeric_limits<float>::infinity()));
}

void local_response(const Call& call) {
  const auto& options = call.options<schema::LocalResponseNormalizationOptions>();
  call.set_output(local_response_normalization(call.input(0), options.radius(), options.radius(),
                                               options.bias(), options.alpha(), options.beta()));
}

constexpr Definition reduction_table[] = {
    {"ARG_MAX", arg_extreme<true>},
    {"ARG_MIN", arg_extreme<false>},
    {"CUMSUM", cumsum},
    {"L2_NORMALIZATION", l2_normalization, check_fused<schema::L2NormOptions>},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response},
    {"LOG_SOFTMAX", log_softmax},
    {"MEAN", reduce_axes<ReduceKind::mean>},
    {"REDUCE_ALL", reduce_axes<ReduceKind::min>},
    {"REDUCE_ANY", reduce_axes<ReduceKind::max>},
    {"REDUCE_MAX", reduce_axes<ReduceKind::max>},
    {"REDUCE_MIN", reduce_axes<ReduceKind::min>},
    {"REDUCE_PROD", reduce_axes<ReduceKind::product>},
    {"SOFTMAX", scaled_softmax},
    {"SUM", reduce_axes<ReduceKind::sum>},
    {"TOPK_V2", top_k},
};

}  // namespace

Family reduction_operators() { return reduction_table; }

}  // namespace ulna::tflite

#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"
#include "ops/normalize.hpp"

namespace ulna::onnx {
namespace {

using op::ReduceKind;
using op::UnaryKind;

struct Moments {
  Value mean;
  Value variance;
};

/// The axes stay, with size 1.
Moments moments(Value x, const Dims& axes) {
  const Value mean = reduce(ReduceKind::mean, x, axes, true);
  const Value deviation = x - mean;
  return {mean, reduce(ReduceKind::mean, deviation * deviation, axes, true)};
}

float epsilon_of(const Call& call) { return call.node.real("epsilon", 1e-5F); }

/// Shapes a vector with one element for each channel so that it broadcasts against x.
Value per_channel(Value vector, Value x) {
  const int axis = x.rank() == 1 ? 0 : 1;
  const int64_t channels = x.rank() == 1 ? 1 : x.dim(1);
  require(vector.count() == channels, "a parameter {} does not fit {} channels", vector.type(),
          channels);
  return along_axis(reshape(vector, {channels}), axis, x.rank());
}

/// Normalises by the batch's own statistics, and gives the running ones as further outputs.
Moments batch_statistics(const Call& call, Value x, const Moments& running) {
  Dims axes{0};
  for (int axis = 2; axis < x.rank(); ++axis) {
    axes.push_back(axis);
  }
  const Moments batch = moments(x, axes);
  const float momentum = call.node.real("momentum", 0.9F);
  const auto update = [&](size_t output, Value old, Value fresh) {
    const Value like = call.input(2 + output);
    const Value mixed = old * momentum + fresh * (1 - momentum);
    call.set_output(output, cast(reshape(mixed, like.shape()), like.dtype()));
  };
  update(1, running.mean, batch.mean);
  update(2, running.variance, batch.variance);
  return batch;
}

Value lower_batch_normalization(const Call& call) {
  const Value x = call.input(0);
  const DataType precise = x.dtype() == DataType::float64 ? x.dtype() : DataType::float32;
  const auto parameter = [&](size_t index) {
    const Value value = cast(call.input(index), precise);
    return call.node.flag("spatial", true) ? per_channel(value, x) : value;
  };
  Moments statistics{parameter(3), parameter(4)};
  if (call.node.flag("training_mode")) {
    statistics = batch_statistics(call, widened(x), statistics);
  } else if (call.wants_output(1)) {
    unsupported("the outputs of training need training_mode, which came with opset 14");
  }
  const Value scale = parameter(1) / unary(UnaryKind::sqrt, statistics.variance + epsilon_of(call));
  const Value shift = parameter(2) - statistics.mean * scale;
  return x * cast(scale, x.dtype()) + cast(shift, x.dtype());
}

/// Normalises each of some groups of channels, in each batch.
Value normalize_groups(const Call& call, int64_t groups) {
  const Value x = call.input(0);
  require(groups > 0 && x.dim(1) % groups == 0, "{} groups do not divide {} channels", groups,
          x.dim(1));
  const Shape rows{x.dim(0), groups, count_between(x.shape(), 1, x.rank()) / groups};
  return apply(op::Normalize{2, epsilon_of(call)}, {reshape(x, rows)});
}

Value scale_channels(const Call& call, Value x) {
  return x * per_channel(call.input(1), x) + per_channel(call.input(2), x);
}

Value lower_instance_normalization(const Call& call) {
  const Value x = call.input(0);
  return scale_channels(call, reshape(normalize_groups(call, x.dim(1)), x.shape()));
}

/// The scale and bias are for each group before opset 21, and for each channel from then on.
Value lower_group_normalization(const Call& call) {
  const Shape& shape = call.input(0).shape();
  const Value groups = normalize_groups(call, call.node.integer("num_groups"));
  return call.node.opset < 21 ? reshape(scale_channels(call, groups), shape)
                              : scale_channels(call, reshape(groups, shape));
}

/// Normalises over the axes from `axis` on, then scales and shifts.
Value normalize_trailing(const Call& call, bool centred) {
  const Value x = call.input(0);
  const Value scale = call.input(1);
  const Value bias = call.input(2);
  const int axis = normalize_axis(call.node.integer("axis", -1), x.rank());
  const Shape trailing = subrange(x.shape(), axis, x.rank());
  const Value rows = reshape(x, concatenate(subrange(x.shape(), 0, axis), {trailing.count()}));
  const op::Normalize normalize{axis, epsilon_of(call), centred};

  const TensorType whole{x.dtype(), trailing};
  if (scale.type() == whole && (!bias || bias.type() == whole)) {
    const Shape flat{trailing.count()};
    const Values operands{rows, reshape(scale, flat), bias ? reshape(bias, flat) : bias};
    return reshape(ulna::apply(normalize, operands), x.shape());
  }
  const Value scaled = cast(reshape(apply(normalize, {rows}), x.shape()), scale.dtype()) * scale;
  return bias ? scaled + bias : scaled;
}

Value lower_layer_normalization(const Call& call) {
  if (call.wants_output(1) || call.wants_output(2)) {
    const Value x = cast(call.input(0), DataType::float32);
    const int axis = normalize_axis(call.node.integer("axis", -1), x.rank());
    const Moments statistics = moments(x, subrange(all_axes(x.rank()), axis, x.rank()));
    call.set_output(1, statistics.mean);
    call.set_output(2, unary(UnaryKind::rsqrt, statistics.variance + epsilon_of(call)));
  }
  return normalize_trailing(call, true);
}

Value lower_rms_normalization(const Call& call) { return normalize_trailing(call, false); }

Value lower_mean_variance_normalization(const Call& call) {
  const Value x = widened(call.input(0));
  const Dims axes = call.node.dims("axes", {0, 2, 3});
  // The second mean is what rounding took from the first, which matters far from zero.
  const Value centred = x - reduce(ReduceKind::mean, x, axes, true);
  const Moments statistics = moments(centred, axes);
  const Value deviation = unary(UnaryKind::sqrt, statistics.variance) + 1e-9;
  return cast((centred - statistics.mean) / deviation, call.input(0).dtype());
}

Value lower_lp_normalization(const Call& call) {
  const Value x = widened(call.input(0));
  const Dims axes{call.node.integer("axis", -1)};
  const Value norm = call.node.integer("p", 2) == 1
                         ? reduce(ReduceKind::sum, unary(UnaryKind::abs, x), axes, true)
                         : unary(UnaryKind::sqrt, reduce(ReduceKind::sum, x * x, axes, true));
  const Value divisor = select(equal(norm, scalar_like(x, 0)), scalar_like(x, 1), norm);
  return cast(x / divisor, call.input(0).dtype());
}

Value lower_lrn(const Call& call) {
  const int64_t size = call.node.integer("size");
  require(size > 0, "size is {}, but must be positive", size);
  return channels_first(local_response_normalization(
      channels_last(call.input(0)), (size - 1) / 2, size / 2, call.node.real("bias", 1),
      call.node.real("alpha", 1e-4F) / static_cast<double>(size), call.node.real("beta", 0.75F)));
}

// Normalize takes its statistics in float32 or better, which is what `stash_type` = 1 asks for.
constexpr Operator normalization_table[] = {
    {"BatchNormalization", lower_batch_normalization, "epsilon momentum spatial training_mode",
     "Training only in the form of opset 14 and later.", 7},
    {"GroupNormalization", lower_group_normalization, "epsilon num_groups stash_type=1"},
    {"InstanceNormalization", lower_instance_normalization, "epsilon"},
    {"LRN", lower_lrn, "alpha beta bias size"},
    {"LayerNormalization", lower_layer_normalization, "axis epsilon stash_type=1"},
    {"LpNormalization", lower_lp_normalization, "axis p=1|2"},
    {"MeanVarianceNormalization", lower_mean_variance_normalization,
     "across_channels=0 axes normalize_variance=1"},
    {"RMSNormalization", lower_rms_normalization, "axis epsilon stash_type=1"},
    {"SimplifiedLayerNormalization", lower_rms_normalization, "axis epsilon stash_type=1",
     "ONNX Runtime's name for RMSNormalization. Without the output for training."},
};

}  // namespace

Operators normalization_operators() { return normalization_table; }

}  // namespace ulna::onnx

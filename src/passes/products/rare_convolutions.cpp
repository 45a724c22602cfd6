// Rewrites the convolutions that few models have as ops that every backend has fast kernels for.

#include <algorithm>
#include <utility>

#include "builder/builder.hpp"
#include "ops/integer.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

/// Bounds the elements of the tensors that a rewrite adds.
constexpr int64_t most_copied = int64_t{1} << 28;

/// A convolution with other operands and attributes, and the same bias and quantisation.
Value reconvolve(const Node& node, const op::Conv& conv, Value x, Value weights) {
  Values operands = node.inputs;
  operands[0] = x;
  operands[1] = weights;
  const auto* integer = node.op.as<op::IntegerConv>();
  return ulna::apply(integer != nullptr ? Op(op::IntegerConv{conv, integer->output}) : conv,
                     std::move(operands));
}

/// The input with the window's padding along its first few spatial axes.
Value padded_input(const Node& node, const op::Window& window, int axes) {
  const Value x = node.input(0);
  Dims before = filled(x.rank(), 0);
  Dims after = before;
  for (int axis = 0; axis < axes; ++axis) {
    before[axis + 1] = window.pad_before[axis];
    after[axis + 1] = window.pad_after[axis];
  }
  const Value zero = is_any<op::IntegerConv>(node.op)
                         ? cast(node.input(op::integer_operand::input_zero), x.dtype())
                         : Value();
  return pad(x, before, after, op::PadMode::constant, zero);
}

/// With each input channel repeated, a depth multiplier leaves a plain depthwise convolution.
Value repeat_channels(const Node& node, const op::Conv& conv) {
  // From here on a group fills a vector, so a product for each group does as well.
  constexpr int64_t widest = 16;
  const Value x = node.input(0);
  const int64_t channels = node.output().dim(-1);
  const int64_t multiplier = channels / conv.groups;
  if (conv.groups == 1 || conv.groups != x.dim(-1) || multiplier == 1 || multiplier >= widest) {
    return {};
  }
  Shape shape = x.shape();
  shape[x.rank() - 1] = channels;
  const Value repeated = broadcast_to(reshape(x, {-1, 1}), {x.count(), multiplier});
  return reconvolve(node, {conv.window, channels}, reshape(repeated, shape), node.input(1));
}

/// Depthwise kernels compute in float32, which is exact for this many products of centred bytes.
Value sum_in_floats(const Node& node, const op::Conv& conv) {
  namespace operand = op::integer_operand;
  constexpr int64_t most_taps = (1 << 24) / (255 * 255);
  const Value x = node.input(operand::input);
  const Value weights = node.input(operand::weights);
  if (node.output().dtype() != DataType::int32 || node.input(operand::bias) ||
      !is_8_bit(x.dtype()) || conv.groups == 1 || weights.dim(-1) > 1 ||
      conv.window.size.count() > most_taps) {
    return {};
  }
  const auto centred = [](Value values, Value zeros) {
    return dequantize(values, scalar(values.graph(), DataType::float32, 1),
                      cast(zeros, values.dtype()));
  };
  x.graph().folds_dequantize = true;
  const Value sums = apply(conv, {centred(x, node.input(operand::input_zero)),
                                  centred(weights, node.input(operand::weight_zeros))});
  return cast(sums, DataType::int32);
}

/// A wide dilation on a small image leaves outer taps that only ever meet the padding.
Value drop_idle_taps(const Node& node, const op::Conv& original) {
  op::Conv conv = original;
  op::Window& window = conv.window;
  Value weights = node.input(1);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t dilation = window.dilations[axis];
    const int64_t travel = (node.output().dim(axis + 1) - 1) * window.strides[axis];
    // A stride can end the last window short of the end of the padding.
    const int64_t reached_after = std::max<int64_t>(
        travel + window.extent(axis) - window.pad_before[axis] - node.input(0).dim(axis + 1), 0);
    // A tap that starts a dilation deep in the padding, and travels less, never leaves it.
    const auto idle = [&](int64_t padding) {
      return dilation > 1 && travel < dilation ? std::min(padding / dilation, window.size[axis] - 1)
                                               : 0;
    };
    const int64_t before = idle(window.pad_before[axis]);
    window.size[axis] -= before;
    const int64_t after = idle(reached_after);
    window.size[axis] -= after;
    window.pad_before[axis] -= before * dilation;
    window.pad_after[axis] -= after * dilation;
    weights = slice(weights, axis + 1, before, window.size[axis]);
  }
  return weights == node.input(1) ? Value() : reconvolve(node, conv, node.input(0), weights);
}

/// A 3-D convolution treats its planes as a batch of images, with one tap of the depth at a time.
class Planes {
 public:
  Planes(const Node& node, const op::Conv& conv)
      : node_(node), conv_(conv), padded_(padded_input(node, conv.window, 1)) {}

  /// The float form: a sum, whose additions fuse into the convolutions.
  Value summed() const {
    Value y = apply(planar(), {images(0), filters(0), node_.input(2)});
    for (int64_t tap = 1; tap < conv_.window.size[0]; ++tap) {
      y = y + apply(planar(), {images(tap), filters(tap)});
    }
    return y;
  }

  /// The integer form, which may round only once: the taps become more channels of each group.
  Value stacked() const {
    Values inputs;
    Values weights;
    for (int64_t tap = 0; tap < conv_.window.size[0]; ++tap) {
      const Value x = images(tap);
      inputs.push_back(reshape(x, {x.dim(0), x.dim(1), x.dim(2), conv_.groups, -1}));
      weights.push_back(filters(tap));
    }
    const Value x = concat(inputs, -1);
    return reconvolve(node_, planar(), reshape(x, {x.dim(0), x.dim(1), x.dim(2), -1}),
                      concat(weights, -1));
  }

 private:
  op::Conv planar() const {
    op::Window window = conv_.window;
    for (Dims* list : {&window.size, &window.strides, &window.dilations, &window.pad_before,
                       &window.pad_after}) {
      *list = subrange(*list, 1, 3);
    }
    return {window, conv_.groups};
  }

  Value images(int64_t tap) const {
    const Value planes = slice(padded_, 1, tap * conv_.window.dilations[0], node_.output().dim(1),
                               conv_.window.strides[0]);
    return reshape(planes, concatenate({-1}, subrange(planes.shape(), 2, 5)));
  }

  Value filters(int64_t tap) const { return squeeze(slice(node_.input(1), 1, tap, 1), {1}); }

  const Node& node_;
  const op::Conv& conv_;
  Value padded_;
};

Value convolve_planes(const Node& node, const op::Conv& conv) {
  constexpr int64_t most_taps = 64;
  if (conv.window.size[0] > most_taps || node.output().count() > most_copied) {
    return {};
  }
  const Planes planes(node, conv);
  return reshape(is_any<op::Conv>(node.op) ? planes.summed() : planes.stacked(),
                 node.output().shape());
}

/// [batch, output pixels, taps, channels]: what lies under each window.
Value gather_windows(const Node& node, const op::Window& window) {
  const Value x = padded_input(node, window, window.rank());
  Graph& graph = x.graph();
  const Dims strides = strides_of(op::spatial_dims(x.shape()));
  const auto offsets = [&](const Dims& counts, const Dims& steps) {
    Value sums = scalar(graph, DataType::int64, 0);
    for (int axis = 0; axis < window.rank(); ++axis) {
      const auto step = static_cast<double>(steps[axis] * strides[axis]);
      sums = reshape(sums, {-1, 1}) + iota(graph, DataType::int64, counts[axis]) * step;
    }
    return sums;
  };
  const Value starts = offsets(op::spatial_dims(node.output().shape()), window.strides);
  const Value taps = offsets(window.size, window.dilations);
  return gather(reshape(x, {x.dim(0), -1, x.dim(-1)}),
                reshape(starts, {-1, 1}) + reshape(taps, {-1}), 1);
}

/// Kernels for convolutions pack their weights ahead of the run. Those for matrices need not.
Value multiply_windows(const Node& node, const op::Conv& conv) {
  const Value y = node.output();
  const int64_t taps = conv.window.size.count();
  const int64_t pixels = y.count() / y.dim(-1);
  const auto* integer = node.op.as<op::IntegerConv>();
  if (pixels > most_copied / taps / node.input(0).dim(-1) ||
      (integer != nullptr && conv.groups > 1)) {
    return {};
  }
  const Value windows = reshape(gather_windows(node, conv.window), {pixels, taps, conv.groups, -1});
  Values operands = node.inputs;
  operands[0] = reshape(move_axis(windows, 2, 0), {conv.groups, pixels, -1});
  operands[1] = reshape(node.input(1), {conv.groups, y.dim(-1) / conv.groups, -1});
  const op::MatMul matmul{.transpose_b = true};
  if (integer != nullptr) {
    return reshape(ulna::apply(op::IntegerMatMul{matmul, integer->output}, operands), y.shape());
  }
  const Value sums = reshape(move_axis(apply(matmul, {operands[0], operands[1]}), 0, 1), y.shape());
  return node.input(2) ? sums + node.input(2) : sums;
}

Value rewrite_convolution(const Node& node) {
  const op::Conv* conv = as_conv(node);
  if (conv == nullptr || node.input(0).count() == 0 || node.input(1).count() == 0) {
    return {};
  }
  if (!node.input(1).constant()) {
    return multiply_windows(node, *conv);
  }
  if (const Value bias = node.input(2); is_any<op::Conv>(node.op) && bias && !bias.constant()) {
    return apply(*conv, {node.input(0), node.input(1)}) + bias;
  }
  for (const auto rewrite : {sum_in_floats, drop_idle_taps}) {
    if (const Value result = rewrite(node, *conv)) {
      return result;
    }
  }
  return conv->window.rank() == 3 ? convolve_planes(node, *conv) : repeat_channels(node, *conv);
}

}  // namespace

void rewrite_rare_convolutions(Graph& graph) {
  // One rewrite can leave a convolution for the next.
  bool changed = has_any<op::Conv, op::IntegerConv>(graph);
  while (std::exchange(changed, false)) {
    Rewriter(graph).sweep([&](const Node& node) {
      const Value replacement = rewrite_convolution(node);
      changed = changed || static_cast<bool>(replacement);
      return replacement;
    });
  }
}

}  // namespace ulna

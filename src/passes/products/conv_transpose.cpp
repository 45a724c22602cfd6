#include "base/arithmetic.hpp"
#include "builder/builder.hpp"
#include "ops/conv.hpp"
#include "ops/quantize.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/matching.hpp"
#include "passes/rewriting/rewriter.hpp"

// With stride s, the outputs of a transposed convolution fall into s phases along each axis, and
// each phase is an ordinary convolution with every s-th tap. So it is one Conv with a set of output
// channels for each phase, and then an interleaving. No multiplication is wasted where the stride
// divides the window, and every backend's fast Conv kernels apply.

namespace ulna {
namespace {

/// Spreads the taps along an axis apart, with zeros between them.
Value dilate(Value weights, int axis, int64_t dilation) {
  if (dilation == 1) {
    return weights;
  }
  Shape shape = weights.shape();
  const Value split = reshape(weights, {count_between(shape, 0, axis + 1), 1, -1});
  const int64_t extent = (shape[axis] - 1) * dilation + 1;
  shape[axis] *= dilation;
  return slice(reshape(pad(split, {0, 0, 0}, {0, dilation - 1, 0}), shape), axis, 0, extent);
}

/// From [group, channels, ..., taps, ...] to [group, phase x channels, ..., taps / stride, ...].
Value split_into_phases(Value weights, int axis, int64_t stride) {
  Shape shape = weights.shape();
  const int64_t taps = ceil_div(shape[axis], stride);
  Dims after = filled(shape.rank(), 0);
  after[axis] = taps * stride - shape[axis];
  const Value padded = pad(weights, filled(shape.rank(), 0), after);
  const Value phases = reshape(padded, {shape[0], count_between(shape, 1, axis), taps, stride, -1});
  shape[1] *= stride;
  shape[axis] = taps;
  return reshape(move_axis(reverse(phases, 2), 3, 1), shape);
}

/// Whether the weights are constant integers, whose parameters vary by output channel at most.
bool are_quantized(Value weights) {
  if (produced_by<op::Dequantize>(weights) == nullptr || !is_static(weights)) {
    return false;
  }
  const Value stored = weights.producer()->input(0);
  const Value scale = weights.producer()->input(1);
  const int64_t channels = scale.rank() == weights.rank() ? scale.dim(0) : 1;
  return is_8_bit(stored.dtype()) && scale.count() == channels;
}

/// Makes the operands of the Conv from those of the ConvTranspose.
class Phases {
 public:
  Phases(const op::ConvTranspose& op, int64_t channels) : op_(op), channels_(channels) {}

  Value weights(Value original) const {
    if (!are_quantized(original)) {
      return split(original);
    }
    // The taps that are added must be zeros once they are dequantised.
    const Node& node = *original.producer();
    const Value zero = cast(node.input(2), DataType::int32);
    const Value centred = split(cast(node.input(0), DataType::int32) - zero);
    const Value shifted = centred + along_axis(vector(zero), 0, original.rank());
    return dequantize(cast(shifted, node.input(0).dtype()), vector(node.input(1)),
                      vector(node.input(2)));
  }

  Value bias(Value original) const {
    if (produced_by<op::Dequantize>(original) == nullptr) {
      return original ? vector(original) : Value();
    }
    const Node& node = *original.producer();
    return dequantize(vector(node.input(0)), vector(node.input(1)), vector(node.input(2)));
  }

 private:
  /// From one element, or one for each channel, to one for each channel of each phase.
  Value vector(Value values) const {
    const Value all = broadcast_to(reshape(values, {-1}), {channels_});
    const Shape shape{op_.groups, op_.window.strides.count(), channels_ / op_.groups};
    return reshape(broadcast_to(reshape(all, {op_.groups, 1, -1}), shape), {-1});
  }

  Value split(Value weights) const {
    const op::Window& window = op_.window;
    const int rank = window.rank();
    weights =
        reshape(weights, concatenate({op_.groups, -1}, subrange(weights.shape(), 1, rank + 2)));
    for (int axis = rank - 1; axis >= 0; --axis) {
      const Value dilated = dilate(weights, axis + 2, window.dilations[axis]);
      weights = split_into_phases(dilated, axis + 2, window.strides[axis]);
    }
    return reshape(weights, concatenate({-1}, subrange(weights.shape(), 2, rank + 3)));
  }

  const op::ConvTranspose& op_;
  int64_t channels_;
};

/// From [batch, positions..., group x phases... x channels] to
/// [batch, (position x phase)..., group x channels].
Value interleave(Value y, const Dims& strides, int64_t groups) {
  const int rank = strides.rank();
  Shape result{y.dim(0)};
  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    order = concatenate(order, {axis, rank + 1 + axis});
    result.push_back(y.dim(axis + 1) * strides[axis]);
  }
  // The batch goes with the first position, or three spatial axes would need rank 9.
  Shape split = concatenate(concatenate(op::spatial_dims(y.shape()), {groups}), strides);
  split[0] *= y.dim(0);
  y = transpose(reshape(y, concatenate(split, {-1})), concatenate(order, {rank, 2 * rank + 1}));
  return reshape(y, concatenate(result, {-1}));
}

Value as_phased_conv(const Node& node, const op::ConvTranspose& transposed) {
  const op::Window& window = transposed.window;
  const int rank = window.rank();
  const Value x = node.input(0);
  const Phases phases(transposed, node.output().dim(-1));
  const Value weights = phases.weights(node.input(1));

  op::Conv conv{op::Window::of_size(window.size), transposed.groups};
  Dims skipped = filled(rank, 0);
  for (int axis = rank - 1; axis >= 0; --axis) {
    const int64_t stride = window.strides[axis];
    const int64_t taps = weights.dim(axis + 1);
    // Only the positions of each phase that reach the output are computed.
    const int64_t begin = window.pad_before[axis];
    const int64_t first = begin / stride;
    const int64_t end = ceil_div(begin + node.output().dim(axis + 1), stride);
    conv.window.size[axis] = taps;
    conv.window.pad_before[axis] = std::max<int64_t>(0, taps - 1 - first);
    conv.window.pad_after[axis] = std::max<int64_t>(0, end - x.dim(axis + 1));
    skipped[axis] = begin - std::min(first, taps - 1) * stride;
  }

  Value y = apply(conv, {x, weights, phases.bias(node.input(2))});
  y = interleave(y, window.strides, transposed.groups);
  for (int axis = 0; axis < rank; ++axis) {
    y = slice(y, axis + 1, skipped[axis], node.output().dim(axis + 1));
  }
  return y;
}

bool suits(const Node& node, const op::Window& window) {
  // Phases of a stride far beyond the window would be nearly all zeros.
  constexpr int64_t largest_step = 64;
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.pad_before[axis] < 0 ||
        window.strides[axis] * window.dilations[axis] > largest_step) {
      return false;
    }
  }
  return node.input(0).count() > 0 && node.input(1).count() > 0;
}

void split_those(Graph& graph, FunctionRef<bool(const Node&)> wanted) {
  if (!has_any<op::ConvTranspose>(graph)) {
    return;
  }
  Rewriter(graph).sweep([&](const Node& node) {
    const auto* transposed = node.op.as<op::ConvTranspose>();
    const bool splits = transposed != nullptr && suits(node, transposed->window) && wanted(node);
    return splits ? as_phased_conv(node, *transposed) : Value();
  });
}

}  // namespace

void split_conv_transposes(Graph& graph) {
  split_those(graph, [](const Node&) { return true; });
}

void split_quantized_conv_transposes(Graph& graph) {
  split_those(graph, [](const Node& node) { return are_quantized(node.input(1)); });
}

}  // namespace ulna

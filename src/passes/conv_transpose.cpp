#include "core/arithmetic.hpp"
#include "graph/builder.hpp"
#include "ops/conv.hpp"
#include "passes/passes.hpp"
#include "passes/rewriter.hpp"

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

Value as_conv(const Node& node, const op::ConvTranspose& transposed) {
  const op::Window& window = transposed.window;
  const int rank = window.rank();
  const Value x = node.input(0);
  const int64_t groups = transposed.groups;
  const int64_t channels = node.output().dim(-1) / groups;

  const Shape& stored = node.input(1).shape();
  Value weights =
      reshape(node.input(1), concatenate({groups, channels}, subrange(stored, 1, rank + 2)));
  op::Conv conv{op::Window::of_size(window.size), groups};
  Dims skipped = filled(rank, 0);
  for (int axis = rank - 1; axis >= 0; --axis) {
    const int64_t stride = window.strides[axis];
    weights =
        split_into_phases(dilate(weights, axis + 2, window.dilations[axis]), axis + 2, stride);
    const int64_t taps = weights.dim(axis + 2);

    // Only the positions of each phase that reach the output are computed.
    const int64_t begin = window.pad_before[axis];
    const int64_t first = begin / stride;
    const int64_t end = ceil_div(begin + node.output().dim(axis + 1), stride);
    conv.window.size[axis] = taps;
    conv.window.pad_before[axis] = std::max<int64_t>(0, taps - 1 - first);
    conv.window.pad_after[axis] = std::max<int64_t>(0, end - x.dim(axis + 1));
    skipped[axis] = begin - std::min(first, taps - 1) * stride;
  }

  const int64_t phases = window.strides.count();
  Value bias = node.input(2);
  if (bias) {
    bias = reshape(broadcast_to(reshape(bias, {groups, 1, channels}), {groups, phases, channels}),
                   {-1});
  }
  weights = reshape(weights, concatenate({-1}, subrange(weights.shape(), 2, rank + 3)));
  Value y = apply(conv, {x, weights, bias});

  // [batch, positions..., group, phases..., channels] to [batch, (position, phase)..., group,
  // channels]
  const Shape positions = subrange(y.shape(), 0, rank + 1);
  y = reshape(
      y, concatenate(concatenate(positions, {groups}), concatenate(window.strides, {channels})));
  Dims order{0};
  Shape interleaved{x.dim(0)};
  for (int axis = 0; axis < rank; ++axis) {
    order = concatenate(order, {axis + 1, rank + 2 + axis});
    interleaved.push_back(positions[axis + 1] * window.strides[axis]);
  }
  y = transpose(y, concatenate(order, {rank + 1, 2 * rank + 2}));
  y = reshape(y, concatenate(interleaved, {groups * channels}));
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
  return window.rank() <= 2 && node.input(0).count() > 0 && node.input(1).constant();
}

}  // namespace

void split_conv_transposes(Graph& graph) {
  if (!has_any<op::ConvTranspose>(graph)) {
    return;
  }
  Rewriter(graph).sweep([](const Node& node) {
    const auto* transposed = node.op.as<op::ConvTranspose>();
    return transposed != nullptr && suits(node, transposed->window) ? as_conv(node, *transposed)
                                                                    : Value();
  });
}

}  // namespace ulna

#include "formats/onnx/operators/convolution.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/operators/window.hpp"
#include "formats/onnx/table.hpp"
#include "ops/gather.hpp"

namespace ulna::onnx {
namespace {

/// The size that `output_shape` or `auto_pad` asks for, if either does.
std::optional<Dims> wanted_size(const BoundNode& node, const op::Window& window, Dims image) {
  if (const Dims given = node.dims("output_shape", {}); given.rank() > 0) {
    const Dims size = given.rank() == image.rank() + 2 ? image_dims(given) : given;
    require(size.rank() == image.rank() && size.count() > 0,
            "output_shape is {}, but needs {} positive sizes", given, image.rank());
    return size;
  }
  if (!pads_to_same(node)) {
    return std::nullopt;
  }
  for (int axis = 0; axis < image.rank(); ++axis) {
    image[axis] = checked_multiply(image[axis], window.strides[axis]);
  }
  return image;
}

op::Window transposed_window(const BoundNode& node, const Dims& size, const Dims& image) {
  op::Window window = explicit_window(node, size);
  const Dims extra = node.dims("output_padding", filled(size.rank(), 0));
  require(image.rank() == size.rank() && extra.rank() == size.rank(),
          "the window {} and output_padding {} do not fit an image {}", size, extra, image);
  const std::optional<Dims> wanted = wanted_size(node, window, image);
  const bool odd_goes_after = node.text("auto_pad", "") == "SAME_UPPER";
  for (int axis = 0; axis < size.rank(); ++axis) {
    require(extra[axis] >= 0, "output_padding is {}, but must not be negative", extra);
    if (wanted) {
      const int64_t reach = checked_multiply(image[axis] - 1, window.strides[axis]);
      const int64_t whole = checked_add(checked_add(reach, window.extent(axis)), extra[axis]);
      const int64_t total = checked_add(whole, -(*wanted)[axis]);
      window.pad_before[axis] =
          std::max<int64_t>(odd_goes_after ? total / 2 : total - total / 2, 0);
      window.pad_after[axis] = total - window.pad_before[axis];
    }
    window.pad_after[axis] = checked_add(window.pad_after[axis], -extra[axis]);
  }
  return window;
}

Value lower_conv_transpose(const Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  const Dims size = image_dims(weights.shape());
  const op::Window window = transposed_window(call.node, size, image_dims(x.shape()));
  const int64_t groups = call.node.integer("group", 1);
  require(groups > 0 && weights.dim(0) % groups == 0, "{} groups do not divide {} channels", groups,
          weights.dim(0));

  // [C, O / groups, size...] becomes [O, size..., C / groups].
  const int64_t depth = weights.dim(0) / groups;
  const Value grouped = reshape(weights, concatenate({groups, depth, weights.dim(1)}, size));
  const Shape shape =
      concatenate(concatenate({checked_multiply(groups, weights.dim(1))}, size), {depth});
  return channels_first(
      apply(op::ConvTranspose{window, groups},
            {channels_last(x), reshape(move_axis(grouped, 1, -1), shape), call.input(2)}));
}

/// Adds each column's elements to the pixels that its window covers.
Value lower_col2im(const Call& call) {
  const Value columns = call.input(0);
  const Dims image = call.known_dims(1);
  const op::Window window = sliding_window(call.node, call.known_dims(2), image);
  const Dims output = window.output_size(image);
  const int64_t tap_count = window.size.count();
  require(
      columns.rank() == 3 && columns.dim(1) % tap_count == 0 && columns.dim(2) == output.count(),
      "the input {} is not [N, C * {}, {}]", columns.type(), tap_count, output.count());
  const int64_t batch = columns.dim(0);
  const int64_t channels = columns.dim(1) / tap_count;

  const TapIndices taps = find_taps(call.graph(), window, output, image, strides_of(image));
  const Value blocks = reshape(columns, {batch, channels, tap_count, output.count()});
  const Value updates = transpose(select_or(taps.is_inside, blocks, 0), {2, 3, 0, 1});
  const Value zeros = full(call.graph(), {columns.dtype(), {image.count(), batch, channels}}, 0);
  const Value sums =
      apply(op::Scatter{op::ScatterKind::add}, {zeros, unsqueeze(taps.offsets, {2}), updates});
  return reshape(move_axis(sums, 0, -1), concatenate({batch, channels}, image));
}

/// A depthwise convolution over time, whose left padding is the end of the last call's input.
Value lower_causal_conv(const Call& call) {
  const Value given = call.input(0);
  const Value weights = call.input(1);
  const bool is_last = call.node.flag("channels_last");
  require((given.rank() == 3 || (is_last && given.rank() > 3)) && weights.rank() == 3 &&
              weights.dim(2) > 0,
          "the input {} and the weights {} must have rank 3", given.type(), weights.type());
  op::Window window = op::Window::of_size({weights.dim(2)});
  window.dilations = {call.node.integer("dilation", 1)};
  require(window.dilations[0] > 0 && window.dilations[0] <= op::Window::limit,
          "the dilation {} is out of range", window.dilations[0]);
  const int64_t history = window.extent(0) - 1;

  const int time = is_last ? 1 : 2;
  Shape past_shape = given.shape();
  past_shape[time] = history;
  const Value past =
      call.input(3) ? call.input(3) : full(call.graph(), {given.dtype(), past_shape}, 0);
  require(past.shape() == past_shape, "past_state is {}, but must be {}", past.shape(), past_shape);
  const Value padded = concat({past, given}, time);
  call.set_output(1, slice(padded, time, given.dim(time), history));

  // Channels that come last may lie along several axes.
  const int64_t channels = is_last ? count_between(past_shape, 2, given.rank()) : given.dim(1);
  const Value x =
      is_last ? channels_first(reshape(padded, {padded.dim(0), padded.dim(1), channels})) : padded;
  Value y = convolve({window, channels}, x, weights, call.input(2));
  y = is_last ? reshape(channels_last(y), given.shape()) : y;
  return call.node.text("activation", "none") == "none" ? y : unary(op::UnaryKind::silu, y);
}

constexpr Operator convolution_table[] = {
    {"CausalConvWithState", lower_causal_conv, "activation=none|silu|swish"},
    {"Col2Im", lower_col2im, "dilations pads strides", "1 to 3 spatial axes."},
    {"Conv", lower_conv, conv_attributes, "1 to 3 spatial axes."},
    {"ConvTranspose", lower_conv_transpose,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape output_padding "
     "output_shape pads strides",
     "1 to 3 spatial axes."},
    {"com.microsoft.CausalConvWithState", lower_causal_conv,
     "activation=none|silu|swish channels_last=0|1 dilation input_channel_offset=0 "
     "input_channels=0 ndim=1 state_channels_last=-1 state_length=0 state_update_capacity=0 "
     "state_window=0",
     "One spatial axis. None of the options that ONNX Runtime has only for CUDA."},
};

}  // namespace

op::Conv conv_of(const BoundNode& node, Value x, Value weights) {
  return {sliding_window(node, image_dims(weights.shape()), image_dims(x.shape())),
          node.integer("group", 1)};
}

Value convolve(const op::Conv& conv, Value x, Value weights, Value bias) {
  return channels_first(apply(conv, {channels_last(x), channels_last(weights), bias}));
}

Value lower_conv(const Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  return convolve(conv_of(call.node, x, weights), x, weights, call.input(2));
}

Operators convolution_operators() { return convolution_table; }

}  // namespace ulna::onnx

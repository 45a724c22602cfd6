// MediaPipe's custom operators, as its CPU kernels define them.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/arithmetic.hpp"
#include "builder/composites.hpp"
#include "formats/tflite/definition.hpp"
#include "formats/tflite/stepping.hpp"
#include "ops/conv.hpp"
#include "ops/gather.hpp"

namespace ulna::tflite {
namespace {

// The options are the bytes of LiteRT's C structs, which begin with these fields.

struct StepFields {
  /// 1 for SAME and 2 for VALID.
  int32_t padding;
  int32_t stride_width;
  int32_t stride_height;
};

struct PoolFields {
  StepFields steps;
  int32_t filter_width;
  int32_t filter_height;
  /// Numbered as in the schema.
  int32_t activation;
};

template <class Fields>
Fields fields_of(const Operator& source) {
  Fields fields{};
  require(source.custom_options.size >= sizeof(fields),
          "the custom options have {} bytes, but need {}", source.custom_options.size,
          sizeof(fields));
  std::memcpy(&fields, source.custom_options.begin(), sizeof(fields));
  return fields;
}

Stepping mediapipe_stepping(const Operator& source) {
  const auto fields = fields_of<StepFields>(source);
  require(fields.padding == 1 || fields.padding == 2,
          "the padding is {}, but must be 1 (SAME) or 2 (VALID)", fields.padding);
  return {fields.padding == 1 ? schema::Padding::SAME : schema::Padding::VALID,
          {fields.stride_height, fields.stride_width}};
}

Dims filter_size(const Operator& source) {
  const auto fields = fields_of<PoolFields>(source);
  return {fields.filter_height, fields.filter_width};
}

void check_mediapipe(const Operator& source) { check_stepping(mediapipe_stepping(source)); }

/// `indices` holds, for each window, the number of a tap: row * width + column.
void check_indexed_pool(const Operator& source, const Declaration& indices) {
  if (indices.type.dtype != DataType::float32) {
    unsupported("the indices are {}; only MediaPipe's form, with float32 ones, is supported",
                indices.type.dtype);
  }
  check_mediapipe(source);
  const Dims size = filter_size(source);
  require(size[0] > 0 && size[1] > 0, "the filter {} must have a positive size", size);
}

void check_pool_with_argmax(const Operator& source) {
  check_indexed_pool(source, source.output(1));
  const int32_t activation = fields_of<PoolFields>(source).activation;
  if (activation < 0 || activation > static_cast<int32_t>(Activation::RELU6)) {
    unsupported("the activation is number {}; NONE, RELU, RELU_N1_TO_1 and RELU6 are supported",
                activation);
  }
}

void check_unpool(const Operator& source) { check_indexed_pool(source, source.input(1)); }

/// Its SAME takes off the padding that a convolution over the input, not the output, would add.
void transpose_conv_with_bias(const Call& call) {
  const Value x = call.input(0);
  const Value weights = call.weights(1, 0);
  const op::Window window =
      window_over(x.shape(), op::spatial_dims(weights.shape()), mediapipe_stepping(call.source));
  call.set_output(apply(op::ConvTranspose{window}, {x, weights, call.bias(2, 0, 1)}));
}

/// A tap wins only if it is above all before it, so the first of equals wins, and a NaN never does.
void pool_with_argmax(const Call& call) {
  // MediaPipe adds this to each index, so that truncating it is safe.
  constexpr double margin = 0.1;
  const Value x = call.input(0);
  const op::Window window =
      window_over(x.shape(), filter_size(call.source), mediapipe_stepping(call.source));
  const Dims output = window.output_size(op::spatial_dims(x.shape()));
  const Value padded = pad(x, {0, window.pad_before[0], window.pad_before[1], 0},
                           {0, window.pad_after[0], window.pad_after[1], 0}, op::PadMode::constant,
                           scalar_like(x, -HUGE_VAL));
  Value largest = scalar_like(x, std::numeric_limits<float>::lowest());
  Value winner = scalar_like(x, margin);
  for (int64_t tap = 0; tap < window.size.count(); ++tap) {
    const Value rows = slice(padded, 1, tap / window.size[1], output[0], window.strides[0]);
    const Value seen = slice(rows, 2, tap % window.size[1], output[1], window.strides[1]);
    const Value wins = less(largest, seen);
    largest = select(wins, seen, largest);
    winner = select(wins, scalar_like(x, static_cast<double>(tap) + margin), winner);
  }
  const auto activation = static_cast<Activation>(fields_of<PoolFields>(call.source).activation);
  call.set_output(activate(largest, activation), 0);
  call.set_output(winner, 1);
}

/// Where windows tile the result, each is its element at one tap and zeros at the others.
Value unpool_tiles(Value x, Value taps, const Dims& size) {
  const Value numbers =
      reshape(iota(x.graph(), taps.dtype(), size.count()), {size[0], 1, size[1], 1});
  return select_or(equal(unsqueeze(taps, {2, 4}), numbers), unsqueeze(x, {2, 4}), 0);
}

/// Of elements that land on one place, the last stays. One that lands outside goes to a spare
/// place at the end, and is dropped.
Value unpool_scattered(Value x, Value taps, const Dims& size, const Dims& strides,
                       const Shape& shape) {
  const auto along = [&](int axis) {
    return along_axis(iota(x.graph(), DataType::int64, x.dim(axis)), axis, x.rank());
  };
  taps = cast(taps, DataType::int64);
  Value is_inside = is_within(taps, size.count());
  const Value row = taps / static_cast<double>(size[1]);
  const Value offsets[] = {row, taps - row * static_cast<double>(size[1])};

  Value places = along(0);
  for (const int axis : {0, 1}) {
    const int64_t length = shape[axis + 1];
    const int64_t reach = checked_multiply(x.dim(axis + 1) - 1, strides[axis]);
    const int64_t padding = std::max<int64_t>(checked_add(reach, size[axis] - length), 0) / 2;
    const Value origins =
        along(axis + 1) * static_cast<double>(strides[axis]) - static_cast<double>(padding);
    const Value position = origins + offsets[axis];
    is_inside = both(is_inside, is_within(position, length));
    places = places * static_cast<double>(length) + position;
  }
  places = places * static_cast<double>(x.dim(3)) + along(3);
  places = select_or(is_inside, places, -1);
  const Value zeros = full(x.graph(), {x.dtype(), {checked_add(shape.count(), 1)}}, 0);
  const Value flat = apply(op::Scatter{}, {zeros, unsqueeze(places, {-1}), x});
  return slice(flat, 0, 0, shape.count());
}

/// The result is larger than the input by the filter's size, whatever the strides and padding.
void unpool(const Call& call) {
  const Value x = call.input(0);
  require_rank(x, 4, "the input");
  require(call.stored(1).shape() == x.shape(), "the indices {} must have the input's shape, {}",
          call.stored(1).type(), x.shape());
  const Value taps = unary(op::UnaryKind::floor, call.stored(1));
  const Dims size = filter_size(call.source);
  const Dims strides = mediapipe_stepping(call.source).strides;
  const Shape shape{x.dim(0), checked_multiply(x.dim(1), size[0]),
                    checked_multiply(x.dim(2), size[1]), x.dim(3)};
  call.set_output(reshape(strides == size ? unpool_tiles(x, taps, size)
                                          : unpool_scattered(x, taps, size, strides, shape),
                          shape));
}

constexpr Definition mediapipe_table[] = {
    {.name = "Convolution2DTransposeBias",
     .lower = transpose_conv_with_bias,
     .check = check_mediapipe,
     .limits = "Custom, from MediaPipe.",
     .custom = true},
    {.name = "MaxPoolingWithArgmax2D",
     .lower = pool_with_argmax,
     .check = check_pool_with_argmax,
     .limits = "Custom, from MediaPipe.",
     .custom = true},
    {.name = "MaxUnpooling2D",
     .lower = unpool,
     .check = check_unpool,
     .limits = "Custom, from MediaPipe.",
     .custom = true},
};

}  // namespace

Family mediapipe_operators() { return mediapipe_table; }

}  // namespace ulna::tflite

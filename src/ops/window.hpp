#pragma once

#include "ops/op.hpp"

namespace ulna::op {

/// How a kernel slides over 1 to 3 spatial axes. Each list has one entry for each of them.
struct Window {
  Dims size;
  Dims strides;
  Dims dilations;
  Dims pad_before;
  Dims pad_after;

  /// The most that a size, stride, dilation or padding may be. It keeps their products in range.
  static constexpr int64_t limit = int64_t{1} << 24;

  /// Unit strides and dilations, and no padding.
  static Window of_size(const Dims& size);

  int rank() const { return size.rank(); }

  /// Refuses a window that is not valid over an input with these spatial dimensions.
  void validate(const Dims& input, bool allows_negative_padding = false) const;

  /// The length that the dilated kernel covers along an axis.
  int64_t extent(int axis) const;

  /// Sets the padding so that output = ceil(input / stride). An odd element goes after, or before.
  void pad_to_same(const Dims& input, bool odd_goes_before = false);

  /// (input + padding - extent) / stride + 1, rounded down, or else up but with no window that
  /// starts past the input. Refuses a window that is not valid.
  Dims output_size(const Dims& input, bool round_up = false) const;

  void attributes(Attributes& visit) const {
    visit("size", size);
    visit("strides", strides);
    visit("dilations", dilations);
    visit("pad_before", pad_before);
    visit("pad_after", pad_after);
  }
};

/// The axes of a channels-last shape between the batch and the channels.
Dims spatial_dims(const Shape& shape);

}  // namespace ulna::op

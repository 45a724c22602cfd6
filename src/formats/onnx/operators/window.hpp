#pragma once

#include "formats/onnx/call.hpp"
#include "ops/window.hpp"

namespace ulna::onnx {

/// The axes of a channels-first shape after the batch and the channels.
Dims image_dims(const Shape& shape);

/// Whether `auto_pad` is SAME_UPPER or SAME_LOWER.
bool pads_to_same(const BoundNode& node);

/// The window that `strides`, `dilations` and `pads` describe. Refuses a `kernel_shape` that is not
/// `size`.
op::Window explicit_window(const BoundNode& node, const Dims& size);

/// The same, with `auto_pad` applied for an image of this size.
op::Window sliding_window(const BoundNode& node, const Dims& size, const Dims& image);

/// Where the taps of a window fall along one axis of the image, as int64. The result broadcasts to
/// [window.size..., output...].
Value tap_positions(Graph& graph, const op::Window& window, const Dims& output, int axis);

/// Where each tap of each window falls in an image. Both are [taps, windows].
struct TapIndices {
  /// The sum of position * stride over the axes, or 0 in the padding.
  Value offsets;
  Value is_inside;
};
TapIndices find_taps(Graph& graph, const op::Window& window, const Dims& output, const Dims& image,
                     const Dims& strides);

}  // namespace ulna::onnx

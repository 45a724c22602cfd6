#include "formats/onnx/operators/window.hpp"

#include "base/error.hpp"
#include "formats/onnx/operators/elementwise.hpp"

namespace ulna::onnx {
namespace {

Dims per_axis(const BoundNode& node, std::string_view name, int count, int64_t fallback) {
  const Dims values = node.dims(name, filled(count, fallback));
  require(values.rank() == count, "{} is {}, but needs {} values", name, values, count);
  for (const int64_t value : values) {
    require(value >= fallback, "{} is {}, but each must be at least {}", name, values, fallback);
  }
  return values;
}

}  // namespace

Dims image_dims(const Shape& shape) { return subrange(shape, 2, shape.rank()); }

bool pads_to_same(const BoundNode& node) { return node.text("auto_pad", "").starts_with("SAME"); }

op::Window explicit_window(const BoundNode& node, const Dims& size) {
  const int rank = size.rank();
  if (rank < 1 || rank > 3) {
    unsupported("the window {} has {} axes; 1 to 3 are supported", size, rank);
  }
  require(node.dims("kernel_shape", size) == size, "kernel_shape is {}, but the weights have {}",
          node.dims("kernel_shape", size), size);
  const Dims pads = per_axis(node, "pads", 2 * rank, 0);
  require(pads == filled(2 * rank, 0) || node.text("auto_pad", "") != "VALID",
          "pads is {}, but auto_pad is VALID", pads);
  return {size, per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1),
          subrange(pads, 0, rank), subrange(pads, rank, 2 * rank)};
}

op::Window sliding_window(const BoundNode& node, const Dims& size, const Dims& image) {
  require(size.rank() == image.rank(), "the window {} does not fit an image {}", size, image);
  op::Window window = explicit_window(node, size);
  if (pads_to_same(node)) {
    window.pad_to_same(image, node.text("auto_pad") == "SAME_LOWER");
  }
  return window;
}

Value tap_positions(Graph& graph, const op::Window& window, const Dims& output, int axis) {
  const int rank = window.rank();
  const Value taps = iota(graph, DataType::int64, window.size[axis]) * window.dilations[axis];
  const Value origins = iota(graph, DataType::int64, output[axis]) * window.strides[axis];
  return along_axis(taps, axis, 2 * rank) +
         along_axis(origins - window.pad_before[axis], rank + axis, 2 * rank);
}

TapIndices find_taps(Graph& graph, const op::Window& window, const Dims& output, const Dims& image,
                     const Dims& strides) {
  Value offsets = scalar(graph, DataType::int64, 0);
  Value is_inside = scalar(graph, DataType::boolean, 1);
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Value positions = tap_positions(graph, window, output, axis);
    offsets = offsets + positions * strides[axis];
    is_inside = both(is_inside, is_within(positions, image[axis]));
  }
  const Shape shape{window.size.count(), output.count()};
  return {reshape(select_or(is_inside, offsets, 0), shape), reshape(is_inside, shape)};
}

}  // namespace ulna::onnx

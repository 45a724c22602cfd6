// GraphBuilder's layers, written with its own public calls. ONNX's are channels-first.

#include <numeric>

#include <ulna/graph_builder.hpp>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace ulna {
namespace {

using Handle = GraphBuilder::Value;
using Integers = std::vector<int64_t>;

TensorType known_type(const Handle& x) {
  const std::optional<TensorType>& type = x.type();
  if (!type) {
    unsupported("only a run can tell the shape of this value, so it needs op() and not a layer");
  }
  return *type;
}

int image_rank(const Handle& x) {
  const Shape shape = known_type(x).shape;
  require(shape.rank() > 2, "an image has a batch, spatial axes and channels, not {}", shape);
  return shape.rank();
}

/// Real values in ONNX's layout.
Handle from_layout(GraphBuilder& builder, const Handle& x, ImageLayout layout) {
  Integers axes(image_rank(x));
  std::iota(axes.begin() + 2, axes.end(), 1);
  axes[1] = std::ssize(axes) - 1;
  return layout == ImageLayout::channels_first ? builder.dequantize(x) : builder.transpose(x, axes);
}

Handle to_layout(GraphBuilder& builder, const Handle& y, ImageLayout layout) {
  Integers axes(image_rank(y));
  std::iota(axes.begin() + 1, axes.end(), 2);
  axes.back() = 1;
  return layout == ImageLayout::channels_first ? y : builder.transpose(y, axes);
}

Handle integers(GraphBuilder& builder, const Integers& values) {
  return builder.constant({values.data(), {std::ssize(values)}});
}

Handle scalar_like(GraphBuilder& builder, const Handle& x, double value) {
  Tensor scalar(known_type(x).dtype, {});
  set_real(scalar, 0, value);
  return builder.constant(scalar);
}

Integers per_axis(const Handle& x, std::string_view name, const Integers& given, int64_t fallback) {
  const int count = image_rank(x) - 2;
  require(given.empty() || std::ssize(given) == count, "{} has {} entries, for {} spatial axes",
          name, given.size(), count);
  return given.empty() ? Integers(count, fallback) : given;
}

template <class Options>
AttributeMap window_attributes(const Handle& x, const Options& options) {
  Integers pads = per_axis(x, "pad_before", options.pad_before, 0);
  const Integers after = per_axis(x, "pad_after", options.pad_after, 0);
  pads.insert(pads.end(), after.begin(), after.end());
  return {{"strides", per_axis(x, "strides", options.strides, 1)}, {"pads", pads}};
}

Handle convolve(GraphBuilder& builder, const std::string& op, const Handle& x,
                const Handle& weights, const Handle& bias, const ConvOptions& options) {
  AttributeMap attributes = window_attributes(x, options);
  attributes["dilations"] = per_axis(x, "dilations", options.dilations, 1);
  attributes["group"] = options.groups;
  const Handle y =
      builder.op(op,
                 {from_layout(builder, x, options.layout),
                  from_layout(builder, weights, options.layout), builder.dequantize(bias)},
                 attributes);
  return to_layout(builder, y, options.layout);
}

Handle pool_windows(GraphBuilder& builder, const Handle& x, bool takes_max,
                    const PoolOptions& options) {
  if (options.size.empty()) {
    require(options.strides.empty() && options.pad_before.empty() && options.pad_after.empty(),
            "a pool with strides or padding needs a size");
    return builder.op(takes_max ? "GlobalMaxPool" : "GlobalAveragePool", {x});
  }
  AttributeMap attributes = window_attributes(x, options);
  attributes["kernel_shape"] = per_axis(x, "size", options.size, 1);
  attributes["ceil_mode"] = options.round_up ? 1 : 0;
  if (!takes_max) {
    attributes["count_include_pad"] = options.counts_padding ? 1 : 0;
  }
  return builder.op(takes_max ? "MaxPool" : "AveragePool", {x}, attributes);
}

AttributeMap resize_attributes(const ResizeOptions& options) {
  require(!options.align_corners || !options.half_pixel_centers,
          "align_corners and half_pixel_centers exclude each other");
  const bool is_plain = !options.align_corners && !options.half_pixel_centers;
  const char* centred = options.align_corners ? "align_corners" : "half_pixel";
  return {{"mode", options.linear ? "linear" : "nearest"},
          {"coordinate_transformation_mode", is_plain ? "asymmetric" : centred},
          {"nearest_mode", is_plain ? "floor" : "round_prefer_ceil"}};
}

}  // namespace

Handle GraphBuilder::conv(const Value& x, const Value& weights, const Value& bias,
                          const ConvOptions& options) {
  return convolve(*this, "Conv", x, weights, bias, options);
}

Handle GraphBuilder::conv_transpose(const Value& x, const Value& weights, const Value& bias,
                                    const ConvOptions& options) {
  return convolve(*this, "ConvTranspose", x, weights, bias, options);
}

Handle GraphBuilder::pool(const Value& x, Pooling kind, const PoolOptions& options) {
  const Value image = from_layout(*this, x, options.layout);
  const Value y = kind == Pooling::l2
                      ? op("Sqrt", {pool_windows(*this, multiply(image, image), false, options)})
                      : pool_windows(*this, image, kind == Pooling::max, options);
  return to_layout(*this, y, options.layout);
}

Handle GraphBuilder::fully_connected(const Value& x, const Value& weights, const Value& bias) {
  const Value product = op("MatMul", {dequantize(x), transpose(weights, {1, 0})});
  return bias ? add(product, bias) : product;
}

Handle GraphBuilder::batch_normalization(const Value& x, const Value& mean, const Value& variance,
                                         const Value& scale, const Value& offset, double epsilon,
                                         ImageLayout layout) {
  // The two layouts are one for a matrix.
  const bool is_image = known_type(x).shape.rank() > 2;
  const Value y = op("BatchNormalization",
                     {is_image ? from_layout(*this, x, layout) : dequantize(x), dequantize(scale),
                      dequantize(offset), dequantize(mean), dequantize(variance)},
                     {{"epsilon", epsilon}});
  return is_image ? to_layout(*this, y, layout) : y;
}

Handle GraphBuilder::resize(const Value& x, const Integers& size, const ResizeOptions& options) {
  require(!size.empty(), "the size to resize to is empty");
  Integers axes = per_axis(x, "size", size, 1);
  std::iota(axes.begin(), axes.end(), 2);
  AttributeMap attributes = resize_attributes(options);
  attributes["axes"] = axes;
  const Value image = from_layout(*this, x, options.layout);
  return to_layout(*this, op("Resize", {image, {}, {}, integers(*this, size)}, attributes),
                   options.layout);
}

Handle GraphBuilder::add(const Value& a, const Value& b) {
  return op("Add", {dequantize(a), dequantize(b)});
}

Handle GraphBuilder::multiply(const Value& a, const Value& b) {
  return op("Mul", {dequantize(a), dequantize(b)});
}

Handle GraphBuilder::clamp(const Value& x, double min, double max) {
  const Value real = dequantize(x);
  return op("Clip", {real, scalar_like(*this, real, min), scalar_like(*this, real, max)});
}

Handle GraphBuilder::softmax(const Value& x, int axis) {
  return op("Softmax", {dequantize(x)}, {{"axis", axis}});
}

Handle GraphBuilder::concat(const std::vector<Value>& parts, int axis) {
  std::vector<Value> reals;
  reals.reserve(parts.size());
  for (const Value& part : parts) {
    reals.push_back(dequantize(part));
  }
  return op("Concat", reals, {{"axis", axis}});
}

Handle GraphBuilder::reshape(const Value& x, const Integers& shape) {
  return op("Reshape", {dequantize(x), integers(*this, shape)}, {{"allowzero", 1}});
}

Handle GraphBuilder::transpose(const Value& x, const Integers& permutation) {
  return op("Transpose", {dequantize(x)}, {{"perm", permutation}});
}

}  // namespace ulna

#pragma once

#include <optional>

#include "backends/cpu/parallel.hpp"
#include "ir/graph.hpp"
#include "ops/integer.hpp"

namespace ulna::cpu {

/// A window along one axis of an image.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;

  /// The input positions under some outputs, padding included.
  Range reach(Range outputs) const {
    return {outputs.begin * stride - pad,
            (outputs.end - 1) * stride - pad + (window - 1) * dilation + 1};
  }
  Range inside(Range inputs) const {
    return {std::clamp<int64_t>(inputs.begin, 0, input), std::clamp<int64_t>(inputs.end, 0, input)};
  }
  bool is_padded() const { return pad > 0 || reach({0, output}).end > input; }
  /// Whether no window lies wholly in the padding, for one that is not dilated.
  bool always_meets_input() const { return pad < window && (output - 1) * stride - pad < input; }
  bool is_identity() const { return window == 1 && stride == 1 && !is_padded(); }
};

/// A batch of channels-last images under a window. A matrix is one image, one pixel wide.
struct Geometry {
  int64_t batch = 1;
  WindowAxis y;
  WindowAxis x;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;

  int64_t taps() const { return y.window * x.window; }
  int64_t group_size() const { return input_channels / groups; }
  /// The products in one result.
  int64_t depth() const { return taps() * group_size(); }
  int64_t output_pixels() const { return y.output * x.output; }
  bool is_pointwise() const { return y.is_identity() && x.is_identity() && groups == 1; }
  bool is_depthwise() const {
    return groups > 1 && groups == input_channels && groups == output_channels;
  }

  /// Turns a pointwise layer into one long column of pixels, which can be cut anywhere.
  void flatten();
};

/// A convolution or matrix product with constant weights, float or integer, in one form.
struct Product {
  Geometry geometry;
  Value input;
  /// [output channel][tap][input channel of the group], or for `depth_major` [depth][output
  /// channel].
  Constant weights;
  bool depth_major = false;
  Constant bias{};

  /// The rest is for integer products.
  Value input_zero{};
  Constant weight_zeros{};
  Constant multipliers{};
  op::Requantize output{};

  bool is_integer() const { return static_cast<bool>(input_zero); }

  /// [output channel][depth], whichever way they are stored.
  ConstantData weights_by_channel() const;

  /// Covers the weights, their zero points and their arrangement.
  Hash weights_key() const;
  /// Covers all else that a packed layer is made from too.
  Hash key() const;
};

/// The window of a convolution or pool with one or two spatial axes, as it lies in the node.
Geometry geometry_under(const op::Window& window, const Node& node);

/// Nothing for any other node, or one of a type or rank that there are no kernels for.
std::optional<Product> product_of(const Node& node);

}  // namespace ulna::cpu

#pragma once

#include "formats/onnx/call.hpp"
#include "ops/conv.hpp"

namespace ulna::onnx {

constexpr std::string_view conv_attributes =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides";

/// The op that those attributes describe, for operands in ONNX's layout.
op::Conv conv_of(const BoundNode& node, Value x, Value weights);

/// Conv with operands and result in ONNX's layout. The bias is optional.
Value convolve(const op::Conv& conv, Value x, Value weights, Value bias);

Value lower_conv(const Call& call);

}  // namespace ulna::onnx

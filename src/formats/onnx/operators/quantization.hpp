#pragma once

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// A quantised tensor with the scale and the zero point that ONNX passes beside it.
struct Quantized {
  Value values;
  Value scale;
  /// Optional.
  Value zero_point;

  /// As float32. Parameters with several elements run along `axis`.
  Value real(int64_t axis = 0) const;
};

/// The three inputs from `first` on.
Quantized quantized_input(const Call& call, size_t first);

/// Quantises y by the input `scale_index` and the next. `dtype` holds if there is no zero point.
Value quantized_output(const Call& call, Value y, size_t scale_index, DataType dtype);

/// An optional int32 bias as float32. Its scale is the product of the two.
Value real_bias(Value bias, Value input_scale, Value weight_scale);

/// x as uint8, over a range that covers its elements and zero.
Quantized quantize_dynamically(Value x);

/// a @ b + bias as floats, by way of exact integer sums. The bias is optional.
Value real_matmul(const Quantized& a, const Quantized& b, Value bias);

/// The real values, in the scales' type, where each `block` along the axis share their parameters.
Value dequantize_in_blocks(const Quantized& x, int64_t axis, int64_t block);

Value lower_quantize_linear(const Call& call);
Value lower_dequantize_linear(const Call& call);

}  // namespace ulna::onnx

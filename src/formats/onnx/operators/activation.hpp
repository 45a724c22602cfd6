#pragma once

#include "base/function_ref.hpp"
#include "ir/graph.hpp"

namespace ulna::onnx {

/// Applies a function of a tensor and an axis as Softmax does. Before opset 13 that works on all
/// the axes from `axis` on as if they were one.
Value along_softmax_axis(Value x, int64_t axis, int64_t opset,
                         FunctionRef<Value(Value, int64_t)> function);

Value softsign(Value x);
Value thresholded_relu(Value x, float threshold);

}  // namespace ulna::onnx

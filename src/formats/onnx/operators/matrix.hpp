#pragma once

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// alpha * a @ b + c, with `alpha`, `transA` and `transB` from the node. c is optional.
Value gemm(const BoundNode& node, Value a, Value b, Value c);

Value lower_gemm(const Call& call);

}  // namespace ulna::onnx

#pragma once

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

// Operands and results are in ONNX's layout.

/// As AveragePool's attributes describe it.
Value average_pool(const BoundNode& node, Value x);

Value global_average_pool(Value x);

}  // namespace ulna::onnx

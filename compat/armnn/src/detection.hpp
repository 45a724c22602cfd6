#pragma once

#include <ulna/operator.hpp>

namespace ulna::compat {

/// ONNX's suppression gives a number of boxes that only a run can tell, and Arm NN's fixed shapes.
/// So the layer is a custom operator.
constexpr const char* detection_operator_name = "armnn.DetectionPostProcess";

CustomOperator detection_operator();

}  // namespace ulna::compat

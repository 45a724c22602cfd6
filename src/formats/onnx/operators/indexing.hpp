#pragma once

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// A row of coordinates for each element that is not zero. It asks the run for their number.
Value nonzero(const Call& call, Value x);

}  // namespace ulna::onnx

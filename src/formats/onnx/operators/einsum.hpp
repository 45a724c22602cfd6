#pragma once

#include <string_view>

#include "ir/graph.hpp"

namespace ulna::onnx {

/// NumPy's einsum, as transposes, sums and matrix products taken from left to right.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace ulna::onnx

#pragma once

#include "passes/quantized.hpp"
#include "passes/rewriter.hpp"

namespace ulna {

/// Quantises x by one IntegerConv or IntegerMatMul. Absent unless x is a Conv or MatMul of
/// quantised operands, perhaps followed by a constant scale and shift for each channel.
Value quantize_product(const Rewriter& rewriter, Value x, const Target& target);

}  // namespace ulna
